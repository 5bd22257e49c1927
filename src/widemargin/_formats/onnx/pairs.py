"""One-vs-one voting and pairwise coupling, as `_estimators` has them."""

import numpy as np

from widemargin._formats.onnx.graph import DOUBLE, Value
from widemargin._model.coupling import _LEAST_PROBABILITY
from widemargin._support.arrays import Floats

# Of a residual's squared length, which starts at about one for each class.
_SOLVED = 1e-28


class Pairs:
    """Turns values for each pair of classes, (rows, pairs), into (rows, classes)."""

    def __init__(self, values: Value, classes: int) -> None:
        self.values, self.classes = values, classes
        values.graph.holds(classes * classes)
        first, second = np.triu_indices(classes, 1)
        places = np.full((classes, classes), 2 * len(first), np.int32)
        places[first, second], places[second, first] = np.arange(2 * len(first)).reshape(2, -1)
        self._places = values.graph.constant(places)

    def votes(self) -> Value:
        return self._contests((self.values > 0).cast(DOUBLE)).sum(2)

    def one_vs_rest(self) -> Value:
        confidence = self._table(self.values, -self.values).sum(2)
        votes = self._contests((self.values >= 0).cast(DOUBLE)).sum(2)
        return votes + confidence / ((confidence.op("Abs") + 1) * 3)

    def probabilities(self, sigmoids: Floats) -> Value:
        wins = 1 / ((self.values * sigmoids[0] + sigmoids[1]).op("Exp") + 1)
        beats = self._contests(wins.at_least(_LEAST_PROBABILITY).at_most(1 - _LEAST_PROBABILITY))
        form = 1 - beats * beats.op("Transpose", perm=[0, 2, 1])
        extra = beats.op("ReduceSumSquare", [1], keepdims=0)
        p = _solve_for_ones(form, extra, self.classes).at_least(_LEAST_PROBABILITY**2)
        return p / p.sum(1, keep=True)

    def _contests(self, wins: Value) -> Value:
        return self._table(wins, 1 - wins)

    def _table(self, for_first: Value, for_second: Value) -> Value:
        """Return (rows, class, opponent), with zeros on the diagonal."""
        both = for_first.op("Concat", for_second, axis=1)
        return both.op("Pad", [0, 0, 0, 1]).take(self._places, axis=1)


def _solve_for_ones(form: Value, extra: Value, size: int) -> Value:
    """Solve (form + diag(extra)) p = 1 for each row, where the diagonal of `form` is 1.

    ONNX has no solver, so this is conjugate gradients, preconditioned by the diagonal.
    """
    graph, diagonal = form.graph, extra + 1

    def inner(a: Value, b: Value) -> Value:
        return (a * b).sum(1, keep=True)

    def step(_: Value, __: Value, p: Value, residual: Value, way: Value) -> list[Value]:
        image = (way.widened(1) @ form).op("Squeeze", [1]) + extra * way
        before = inner(residual, residual / diagonal)
        # A row that is solved stays as it is, however long the others take.
        is_open = (inner(residual, residual) > _SOLVED).cast(DOUBLE)
        length = is_open * before / inner(way, image).at_least(1e-300)
        residual = residual - length * image
        scaled = residual / diagonal
        next_way = scaled + way * (is_open * inner(residual, scaled) / before.at_least(1e-300))
        going = is_open.op("ReduceSum", keepdims=0) > 0
        return [going, p + length * way, residual, next_way]

    zeros = extra * 0
    start = [zeros, zeros + 1, 1 / diagonal]
    return graph.loop(graph.body(step, start), graph.constant(2 * size + 20), start)[0]
