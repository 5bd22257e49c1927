"""The page's pictures, as inline SVG."""

import math
from collections.abc import Callable, Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from widemargin._plot.score_map import Lattice, tick
from widemargin._support.arrays import Floats
from widemargin._tables.read.cells import counted
from widemargin._workflow.report.markup import node
from widemargin._workflow.wording import visible

_LEFT, _RIGHT, _TOP, _BOTTOM = 68.0, 18.0, 22.0, 46.0
WIDE, HALF = 860.0, 420.0
MOST_POINTS = 2500

BLUES = ((244, 248, 252), (158, 200, 228), (38, 120, 178), (10, 56, 105))
ORANGES = ((255, 243, 230), (250, 184, 122), (200, 84, 10), (130, 48, 4))


def picture(width: float, height: float, description: str) -> Element:
    return node(
        "svg",
        viewBox=f"0 0 {width:g} {height:g}",
        role="img",
        aria_label=description,
        style=f"max-width:{width:g}px",
    )


def label(text: str, x: float, y: float, anchor: str = "middle", kind: str = "") -> Element:
    return node(f"text{kind}", text, x=float(x), y=float(y), text_anchor=anchor)


def upright_label(text: str, y: float) -> Element:
    turn = f"translate(13 {y:g}) rotate(-90)"
    return node("text.name", text, x=0, y=0, text_anchor="middle", transform=turn)


class Frame:
    def __init__(
        self,
        size: tuple[float, float],
        limits: tuple[Sequence[float], Sequence[float]],
        names: tuple[str, str],
        *,
        counts: bool = False,
    ) -> None:
        """With `counts`, the upright axis has only whole numbers."""
        width, height = size
        self.svg = picture(width, height, f"{names[1]} against {names[0]}")
        self._across, self._up = map(_with_extent, limits)
        self._right, self._bottom = width - _RIGHT, height - _BOTTOM
        for value, text in _ticks(*self._up, (self._bottom - _TOP) / 45):
            if not counts or value == round(value):
                self.line((self._across[0], value), (self._across[1], value), "grid")
                self.svg.append(label(text, _LEFT - 7, self.y(value) + 4, "end"))
        for value, text in _ticks(*self._across, (self._right - _LEFT) / 75):
            x = self.x(value)
            self.add("line.axis", x1=x, x2=x, y1=self._bottom, y2=self._bottom + 4)
            self.svg.append(label(text, x, self._bottom + 18))
        self.add("line.axis", x1=_LEFT, x2=self._right, y1=self._bottom, y2=self._bottom)
        self.svg.append(label(names[0], (_LEFT + self._right) / 2, height - 7, kind=".name"))
        self.svg.append(upright_label(names[1], (_TOP + self._bottom) / 2))

    def x(self, value: float) -> float:
        return float(np.interp(value, self._across, (_LEFT, self._right)))

    def y(self, value: float) -> float:
        return float(np.interp(value, self._up, (self._bottom, _TOP)))

    def add(self, tag: str, *children: Element, **attributes: Any) -> None:
        self.svg.append(node(tag, *children, **attributes))

    def line(self, start: Sequence[float], end: Sequence[float], kind: str) -> None:
        (x1, y1), (x2, y2) = ((self.x(x), self.y(y)) for x, y in (start, end))
        self.add(f"line.{kind}", x1=x1, y1=y1, x2=x2, y2=y2)

    def mark(self, value: float, text: str, kind: str, anchor: str) -> None:
        """Draw an upright line, with its name above."""
        self.line((value, self._up[0]), (value, self._up[1]), kind)
        self.svg.append(label(text, self.x(value), _TOP - 7, anchor, ".name"))


def _with_extent(limits: Sequence[float]) -> tuple[float, float]:
    low, high = map(float, limits)
    if high - low > max(1e-12 * abs(high), 1e-300):
        return low, high
    room = abs(high) / 10 if abs(high) > 1e-290 else 1
    return low - room, high + room


def _ticks(low: float, high: float, most: float) -> list[tuple[float, str]]:
    """Return round values, each with the digits that tell it from its neighbours."""
    power = math.floor(math.log10((high - low) / most))
    step = next(k * 10.0**power for k in (1, 2, 5, 10) if k * 10.0**power >= (high - low) / most)
    largest, place = max(abs(low), abs(high)), math.floor(math.log10(step) + 1e-9)
    digits = max(math.floor(math.log10(largest)) - place + 1, 1)
    form = f",.{max(-place, 0)}f" if 1e-3 <= largest < 1e6 else f".{digits}g"
    values = (k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1))
    return [(value, format(value, form).replace("-", "−", value < 0)) for value in values]


def shade(strength: float, ramp: Sequence[Sequence[int]] = BLUES) -> tuple[str, str]:
    """Return a colour for a strength from 0 to 1, and one for text that is legible on it."""
    stops = np.linspace(0, 1, len(ramp))
    parts = (round(np.interp(strength, stops, channel)) for channel in np.transpose(ramp))
    return "#{:02x}{:02x}{:02x}".format(*parts), "#fff" if strength > 0.57 else "#14202b"


def histogram(
    values: Floats,
    edges: Floats,
    name: str,
    kind_at: Callable[[float], str],
    marks: Sequence[tuple[float, str, str, str]],
) -> Element:
    """Values beyond the edges count in the end bars. `kind_at` gives a bar's CSS class."""
    counts = np.histogram(np.clip(values, edges[0], edges[-1]), edges)[0]
    limits = (edges[0], edges[-1]), (0, 1.05 * counts.max())
    frame = Frame((WIDE, 270), limits, (name, "rows"), counts=True)
    for low, high, count in zip(edges[:-1], edges[1:], counts.tolist(), strict=True):
        if count:
            # A bar of one row must show beside one of thousands.
            height = max(frame.y(0) - frame.y(count), 1.5)
            frame.add(
                f"rect.{kind_at((low + high) / 2)}",
                node("title", f"{counted(count, 'row')}, {low:.3g} to {high:.3g}"),
                x=frame.x(low) + 0.5,
                y=frame.y(0) - height,
                width=max(frame.x(high) - frame.x(low) - 1, 0.5),
                height=height,
            )
    for mark in marks:
        frame.mark(*mark)
    return frame.svg


def fit_and_residuals(truth: Floats, predicted: Floats) -> tuple[Element, Element]:
    shown = np.sort(np.random.default_rng(0).permutation(len(truth))[:MOST_POINTS])
    truth, predicted = truth[shown], predicted[shown]
    both, residuals = _padded(np.r_[truth, predicted]), truth - predicted
    fit = Frame((HALF, 360), (both, both), ("predicted", "true"))
    _dots(fit, predicted, truth)
    fit.line((both[0], both[0]), (both[1], both[1]), "solid")
    across = _padded(predicted)
    limits = across, _padded(np.r_[residuals, -residuals])
    errors = Frame((HALF, 360), limits, ("predicted", "residual: true − predicted"))
    _dots(errors, predicted, residuals)
    errors.line((across[0], 0), (across[1], 0), "solid")
    return fit.svg, errors.svg


def _dots(frame: Frame, across: Floats, up: Floats) -> None:
    radius, opacity = (3.0, 0.55) if len(up) < 500 else (2.0, 0.3)
    points = zip(map(frame.x, across), map(frame.y, up), strict=True)
    circles = (node("circle", cx=x, cy=y, r=radius) for x, y in points)
    frame.add("g.dots", *circles, fill_opacity=opacity)


def _padded(values: Floats) -> tuple[float, float]:
    room = 0.04 * np.ptp(values)
    return values.min() - room, values.max() + room


def bars(columns: Sequence[dict[str, Any]], texts: Sequence[str], description: str) -> Element:
    names, shares = [each["name"] for each in columns], [each["share"] for each in columns]
    short = [visible(name, 36) for name in names]
    left, step = 16.0 + 7.5 * max(map(len, short)), 24.0
    svg = picture(WIDE, step * len(names) + 4, description)
    room = WIDE - left - 22 - 7.5 * max(map(len, texts))
    for place, (name, share) in enumerate(zip(names, shares, strict=True)):
        top, length = step * place + 4, max(room * share / max(shares), 1.0)
        svg.append(label(short[place], left - 8, top + 13, "end", ".name"))
        svg.append(node("rect.clear", node("title", name), x=left, y=top, width=length, height=17))
        svg.append(label(texts[place], left + length + 6, top + 13, "start"))
    return svg


def score_map(lattice: Lattice, spell: Callable[[float], str]) -> Element:
    lines, columns = lattice.scores.shape
    left, top = 76.0 if lattice.has_gamma else 4.0, 4.0
    width, height = min((WIDE - left - 4) / columns, 84.0), 32.0 if lines <= 14 else 22.0
    bottom, (low, high) = top + lines * height, lattice.colour_range()
    svg = picture(left + columns * width + 4, bottom + 44, "the score at each C and gamma")

    def box(line: int, column: int) -> dict[str, Any]:
        corner = {"x": left + column * width, "y": bottom - (line + 1) * height}
        return corner | {"width": width, "height": height}

    for (line, column), score in np.ndenumerate(lattice.scores):
        cell = box(line, column)
        if math.isnan(score):
            svg.append(node("rect.unscored", **cell))
            continue
        text, (fill, ink) = spell(score), shade(0.08 + 0.92 * (score - low) / (high - low))
        gamma = f", gamma {tick(lattice.gammas[line])}" * lattice.has_gamma
        hint = node("title", f"C {tick(lattice.Cs[column])}{gamma}: {text}")
        svg.append(node("rect.cell", hint, fill=fill, **cell))
        if width > 6.6 * len(text):
            svg.append(label(text, cell["x"] + width / 2, cell["y"] + height / 2 + 4))
            svg[-1].set("style", f"fill:{ink};font-size:11px;pointer-events:none")
    svg.append(node("rect.chosen", **box(*lattice.chosen)))

    for column in range(0, columns, math.ceil(46 / width)):
        svg.append(label(tick(lattice.Cs[column]), left + (column + 0.5) * width, bottom + 17))
    svg.append(label("C", left + columns * width / 2, bottom + 38, kind=".name"))
    if lattice.has_gamma:
        for line, value in enumerate(lattice.gammas):
            svg.append(label(tick(value), left - 7, bottom - (line + 0.5) * height + 4, "end"))
        svg.append(upright_label("gamma", (top + bottom) / 2))
    return svg


def confusion_matrix(names: list[str], confusion: np.ndarray) -> Element:
    """A table, so that long names wrap and the counts can be copied."""
    short = [visible(name, 28) for name in names]
    is_dense = len(names) > 12
    is_turned = max(map(len, short)) * len(names) > 70
    heads = (
        node("th.turned" if is_turned else "th", node("span", text), title=name, scope="col")
        for text, name in zip(short, names, strict=True)
    )
    body = node("tbody")
    for true, counts in enumerate(confusion.tolist()):
        line = node("tr", node("th", short[true], title=names[true], scope="row"))
        total = sum(counts)
        for called, count in enumerate(counts):
            if not count:
                line.append(node("td.zero", "·" if is_dense else "0"))
                continue
            # The root lets a few mistakes show.
            part = count / total
            fill, ink = shade(0.85 * part) if true == called else shade(part**0.5, ORANGES)
            hint = f"{part:.1%} of {names[true]} predicted as {names[called]}"
            line.append(
                node("td", f"{count:,}", style=f"background:{fill};color:{ink}", title=hint)
            )
        body.append(line)
    head = node("thead", node("tr", node("td.corner", "true ↓  predicted →"), *heads))
    return node("div.scrolls", node("table.confusion" + ".dense" * is_dense, head, body))
