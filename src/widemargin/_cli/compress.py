"""``widemargin compress``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from widemargin._cli.console import AsJson, ModelFile, about_file, as_json, plain_messages, say
from widemargin._cli.table_options import with_table_flags
from widemargin._tables.read.options import TableOptions


@with_table_flags
def compress(
    model_file: ModelFile,
    *,
    vectors: Annotated[int, Option(min=1, metavar="N", help="The most support vectors to keep.")],
    output: Annotated[Path, Option("--output", "-o", metavar="SMALL", help="The file to write.")],
    data: Annotated[
        Path | None,
        Option(
            "--data",
            metavar="DATA",
            help="Fit the smaller model to the larger on these rows, such as the training rows. "
            "That loses far less.",
        ),
    ] = None,
    json: AsJson = False,
    table: TableOptions,
) -> None:
    """Write a smaller and faster MODEL, and say how much its answers can change."""
    with plain_messages():
        import widemargin
        from widemargin._cli.outputs import require_usable_output
        from widemargin._data.cluster.partitions import stacked
        from widemargin._tables.new_rows import read_chunks
        from widemargin._workflow.model_files import load_model
        from widemargin._workflow.summary import compression_words

        require_usable_output(output, *filter(None, (model_file, data)))
        model, rows = load_model(model_file), None
        if data is not None:
            with about_file(data):
                chunks = [chunk.features for chunk in read_chunks(model, data, table, whole=True)]
                if not chunks:
                    raise ValueError("the file has no row of data")
            rows = stacked(chunks)
        small = widemargin.compress(model, vectors, rows)
        widemargin.save(small, output)
        facts = asdict(small.compression_)
        result = {"output": str(output), **facts}
        say(as_json(result) if json else f"Wrote {output}\n{compression_words(facts)}")
