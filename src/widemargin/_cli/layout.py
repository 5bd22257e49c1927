"""Plain text in columns. It never passes through Rich's markup, so names stay as they are."""

from collections.abc import Mapping, Sequence

from rich.cells import cell_len

from widemargin._workflow.report.wording import visible

_TITLE_WIDTH = 13


def titled(lines: Mapping[str, str]) -> str:
    width = max(_TITLE_WIDTH, *(len(title) + 2 for title in lines))
    return "\n".join(
        f"{'' if number else title:<{width}}{visible(line)}"
        for title, text in lines.items()
        for number, line in enumerate(text.split("\n"))
    )


def columns(rows: Sequence[Sequence[str]], numbers_from: int) -> str:
    rows = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(place: int, cell: str) -> str:
        room = " " * (widths[place] - cell_len(cell))
        return cell + room if place < numbers_from else room + cell

    return "\n".join("  ".join(map(padded, range(len(row)), row)).rstrip() for row in rows)
