"""What svm-predict writes and prints."""

from collections.abc import Iterator

import numpy as np

from widemargin._cli.programs import estimates
from widemargin._cli.programs.scores import Tally
from widemargin._cli.programs.shell import ProgramError
from widemargin._data.libsvm_kernel import kernel_columns
from widemargin._data.libsvm_records import Records
from widemargin._formats.libsvm.model import REGRESSORS, LibsvmModel


class Predictor:
    def __init__(self, model: LibsvmModel, with_probabilities: bool) -> None:
        if with_probabilities and not model.has_probabilities and len(model.labels) != 1:
            # Spelled as LIBSVM spells it.
            raise ProgramError("Model does not support probabiliy estimates: train it with -b 1")
        self._model, self._with_probabilities, self._tally = model, with_probabilities, Tally()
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
