"""``wm-svm-predict``."""

from collections.abc import Iterator, Sequence

import numpy as np

from widemargin._cli.programs import estimates, shell
from widemargin._cli.programs.shell import ProgramError, UsageError
from widemargin._data.libsvm_records import Records, kernel_columns, read_chunks, without_serials
from widemargin._formats.libsvm.model import REGRESSORS, LibsvmModel
from widemargin._formats.libsvm.model_text import parse_model
from widemargin._support.arrays import Floats, Integers
from widemargin._support.atomic import atomic_output

USAGE = """\
Usage: wm-svm-predict [options] test_file model_file output_file
options:
-b 0|1  write probability estimates too, from a model trained with -b 1; default 0
-q      print no results
"""


def main(arguments: Sequence[str] | None = None) -> None:
    shell.run(_predict, USAGE, arguments)


def _predict(words: list[str]) -> None:
    options, paths = shell.split_options(words, {"b": 1, "q": 0})
    if len(paths) < 3:
        raise UsageError
    shell.warn_of_extra(paths[3:])
    data_path, model_path, output_path = paths[:3]
    with_probabilities = is_quiet = False
    for flag, *values in options:
        if flag[1] == "b":
            with_probabilities = int(shell.number(flag, values[0])) != 0
        else:
            is_quiet = True
    output = shell.require_output(output_path, "can't open output file", data_path, model_path)

    with shell.reading(model_path, "can't open model file") as blocks:
        model = parse_model(blocks)
        if with_probabilities and not model.has_probabilities and len(model.labels) != 1:
            # Spelled as LIBSVM spells it.
            raise ProgramError("Model does not support probabiliy estimates: train it with -b 1")
        is_kernel, tally = model.is_precomputed, estimates.Tally()
        vectors = np.arange(len(model.vectors), dtype=np.int32) if is_kernel else model.vectors
        expansion = model.expansion(vectors)
    with shell.reading(data_path, "can't open input file") as blocks, atomic_output(output) as file:
        if with_probabilities and model.svm_type not in REGRESSORS:
            labels = " ".join(map(str, model.labels.tolist()))
            file.write(f"labels {labels}\n".encode() if labels else b"label normal outlier\n")
        for found in read_chunks(without_serials(blocks) if is_kernel else blocks):
            targets = found.labels()
            rows = _kernel_rows(found, model.vectors) if is_kernel else found.matrix(0)
            predicted, probabilities = estimates.predict(model, expansion, rows, with_probabilities)
            tally.add(predicted, targets)
            line = "%.17g" + " %g" * probabilities.shape[1] + "\n"
            cells = np.column_stack([predicted, probabilities]).ravel().tolist()
            file.write((line * len(found) % tuple(cells)).encode())
    if not is_quiet:
        print(*_results(model, tally, with_probabilities), sep="\n")


def _kernel_rows(found: Records, serials: Integers) -> Floats:
    if found.highest_index < serials.max(initial=0):
        raise ValueError(
            f"line {found.lines[0]}: the model needs the kernel's value against training row "
            f"{serials.max()}"
        )
    return kernel_columns(found, serials)


def _results(model: LibsvmModel, tally: estimates.Tally, with_probabilities: bool) -> Iterator[str]:
    if model.has_probabilities and not with_probabilities:
        yield "Model supports probability estimates, but disabled in prediction."
    if model.svm_type not in REGRESSORS:
        yield f"Accuracy = {tally.accuracy:g}% ({tally.correct}/{tally.count}) (classification)"
        return
    if with_probabilities:
        yield f"{estimates.LAPLACE_NOTE}{model.spread[0]:g}"
    yield f"Mean squared error = {tally.squared_error:g} (regression)"
    yield f"Squared correlation coefficient = {tally.squared_correlation:g} (regression)"
