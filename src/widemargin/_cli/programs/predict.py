"""``wm-svm-predict``."""

from collections.abc import Iterator, Sequence

import numpy as np

from widemargin._cli.programs import estimates, shell
from widemargin._cli.programs.shell import ProgramError, UsageError
from widemargin._data.libsvm_records import Records, kernel_columns, read_chunks, without_serials
from widemargin._formats.libsvm.model import REGRESSORS, LibsvmModel
from widemargin._formats.libsvm.model_text import parse_model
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
        predictor = _Predictor(model, with_probabilities)
    with shell.reading(data_path, "can't open input file") as blocks, atomic_output(output) as file:
        file.write(predictor.heading())
        chunks = read_chunks(without_serials(blocks) if model.is_precomputed else blocks)
        file.writelines(map(predictor.lines_for, chunks))
    if not is_quiet:
        print(*predictor.results(), sep="\n")


class _Predictor:
    """What svm-predict writes and prints."""

    def __init__(self, model: LibsvmModel, with_probabilities: bool) -> None:
        if with_probabilities and not model.has_probabilities and len(model.labels) != 1:
            # Spelled as LIBSVM spells it.
            raise ProgramError("Model does not support probabiliy estimates: train it with -b 1")
        self._model, self._with_probabilities = model, with_probabilities
        self._tally = estimates.Tally()
        vectors = model.vectors
        if model.is_precomputed:
            vectors = np.arange(len(vectors), dtype=np.int32)
        self._expansion = model.expansion(vectors)

    def heading(self) -> bytes:
        if not self._with_probabilities or self._model.svm_type in REGRESSORS:
            return b""
        if self._model.svm_type == "one_class":
            return b"label normal outlier\n"
        return f"labels {' '.join(map(str, self._model.labels.tolist()))}\n".encode()

    def lines_for(self, found: Records) -> bytes:
        model, targets = self._model, found.labels()
        if model.is_precomputed and found.highest_index < model.vectors.max(initial=0):
            raise ValueError(
                f"line {found.lines[0]}: the model needs the kernel's value against training row "
                f"{model.vectors.max()}"
            )
        rows = kernel_columns(found, model.vectors) if model.is_precomputed else found.matrix(0)
        predicted, probabilities = estimates.predict(
            model, self._expansion, rows, self._with_probabilities
        )
        self._tally.add(predicted, targets)
        line = "%.17g" + " %g" * probabilities.shape[1] + "\n"
        cells = np.column_stack([predicted, probabilities]).ravel().tolist()
        return (line * len(found) % tuple(cells)).encode()

    def results(self) -> Iterator[str]:
        model, tally = self._model, self._tally
        if model.has_probabilities and not self._with_probabilities:
            yield "Model supports probability estimates, but disabled in prediction."
        if model.svm_type not in REGRESSORS:
            yield f"Accuracy = {tally.accuracy:g}% ({tally.correct}/{tally.count}) (classification)"
            return
        if self._with_probabilities:
            yield f"{estimates.LAPLACE_NOTE}{model.spread[0]:g}"
        yield f"Mean squared error = {tally.squared_error:g} (regression)"
        yield f"Squared correlation coefficient = {tally.squared_correlation:g} (regression)"
