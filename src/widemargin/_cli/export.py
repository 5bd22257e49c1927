"""``widemargin export``."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from widemargin._cli.console import AsJson, ModelFile, about_file, as_json, plain_messages, say
from widemargin._cli.table_options import with_table_flags
from widemargin._tables.read.options import TableOptions


class Format(StrEnum):
    onnx = "onnx"
    libsvm = "libsvm"


class InputType(StrEnum):
    float32 = "float32"
    float64 = "float64"


@with_table_flags
def export(
    model_file: ModelFile,
    *,
    to: Annotated[Format, Option(case_sensitive=False, help="The format to write.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")],
    check: Annotated[
        Path | None,
        Option(metavar="DATA", help="Compare the export with the model on these rows too."),
    ] = None,
    dtype: Annotated[
        InputType | None,
        Option(help="ONNX's type for numbers. Default: float32, unless the model needs float64."),
    ] = None,
    range_file: Annotated[
        Path | None,
        Option(metavar="FILE", help="For LIBSVM: write the scaling here, for svm-scale -r."),
    ] = None,
    json: AsJson = False,
    table: TableOptions,
) -> None:
    """Write MODEL for ONNX Runtime or LIBSVM, once it is shown to predict the same there."""
    if dtype is not None and to is not Format.onnx:
        raise BadParameter("it applies only to --to onnx", param_hint="--dtype")
    if range_file is not None and to is not Format.libsvm:
        raise BadParameter("it applies only to --to libsvm", param_hint="--range-file")
    with plain_messages():
        from widemargin._cli.outputs import require_usable_output
        from widemargin._tables.new_rows import read_chunks
        from widemargin._workflow.model_files import load_model

        for path in filter(None, (output, range_file)):
            require_usable_output(path, *filter(None, (model_file, check)))
        model, chunks = load_model(model_file), []
        if check is not None:
            with about_file(check):
                chunks = list(read_chunks(model, check, table, whole=True))
        if to is Format.onnx:
            facts, lines = _write_onnx(model, chunks, dtype, output)
        else:
            facts, lines = _write_libsvm(model, chunks, range_file, output)
        result = {"format": to.value, "output": str(output), **facts}
        if count := facts["training_rows"]:
            lines.append(
                f"It holds {count:,} row{'s' * (count > 1)} of the training data, which "
                "anyone with the file can read"
            )
        say(as_json(result) if json else "\n".join([f"Wrote {output}", *lines]))


def _write_onnx(
    model: Any, chunks: list[Any], dtype: InputType | None, output: Path
) -> tuple[dict[str, Any], list[str]]:
    from widemargin._formats.onnx.export import export as checked_export
    from widemargin._support.atomic import atomic_output
    from widemargin._workflow.summary import abridged

    done = checked_export(model, [chunk.features for chunk in chunks], dtype and dtype.value)
    with atomic_output(output) as file:
        file.write(done.proto.SerializeToString())

    made, given = done.on_probes, done.on_given_rows
    facts: dict[str, Any] = {
        "inputs": done.inputs,
        "outputs": done.outputs,
        "training_rows": done.training_rows,
        "checked": {
            "model_rows": made.rows,
            "data_rows": given.rows,
            "data_ties": given.ties,
            "largest_difference": max(made.largest_difference, given.largest_difference),
        },
    }
    lines = []
    for side in ("inputs", "outputs"):
        tensors = abridged(list(map(_tensor_line, facts[side])), "--json")
        lines += [f"{side.capitalize()}:", *(f"  {line}" for line in tensors)]
    data = f" and {given.rows:,} rows of the data" * bool(chunks)
    ties = f", but for {given.ties:,} on a boundary" * bool(given.ties)
    lines.append(
        f"ONNX Runtime agrees with the model on {made.rows:,} rows made from it{data}{ties} "
        f"(largest difference {facts['checked']['largest_difference']:.1g})"
    )
    return facts, lines


def _tensor_line(tensor: dict[str, Any]) -> str:
    shape = ", ".join(map(str, tensor["shape"]))
    return f"{tensor['name']!r}: {tensor['type']} [{shape}]  {tensor['meaning']}".rstrip()


def _write_libsvm(
    model: Any, chunks: list[Any], range_file: Path | None, output: Path
) -> tuple[dict[str, Any], list[str]]:
    from widemargin._formats.libsvm.saving import save_libsvm_model
    from widemargin._workflow.libsvm_check import require_same_predictions, training_rows_in_file

    if chunks:
        require_same_predictions(model, chunks, has_ranges=range_file is not None)
    save_libsvm_model(model, output, range_file=range_file)
    count = sum(len(chunk.lines) for chunk in chunks)
    data = f" and {count:,} rows of the data" * bool(chunks)
    lines = [f"Read back, it agrees with the model on rows made from it{data}"]
    if range_file is not None:
        lines.append(f"Wrote {range_file}: pass all data through svm-scale -r with it first")
    held = training_rows_in_file(model)
    return {"range_file": range_file, "training_rows": held, "checked": {"data_rows": count}}, lines
