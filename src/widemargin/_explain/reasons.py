"""Each row's main reasons: the columns that did most for or against its prediction."""

from typing import NamedTuple

import numpy as np

from widemargin._explain.explainer import Explainer
from widemargin._model.expansion import pair_number
from widemargin._support.arrays import Floats, Integers, Rows


class Reasons(NamedTuple):
    columns: Integers  # (rows, reasons), the greatest effect first
    effects: Floats  # their Shapley values
    rivals: Integers | None  # of three or more classes, the one that comes closest


def main_reasons(
    explainer: Explainer, rows: Rows, background: Rows, places: Integers | None, count: int
) -> Reasons:
    """`places` has each row's predicted class, with 0 for an outlier, or is None in regression.

    A positive effect then favours that class, over the one that comes closest to it.
    """
    count = min(count, explainer.players.count)
    columns, effects, rivals, done = [], [], [], 0
    for values in explainer.values(rows, background):
        part = slice(done, done := done + len(values))
        if places is None:
            own = values[..., 0]
        elif explainer.output_count == 1:
            own = values[..., 0] * (2 * places[part, None] - 1)
        else:
            own, rival = _against_rival(explainer, values, rows[part], places[part])
            rivals.append(rival)
        greatest = np.argsort(-np.abs(own), axis=1, kind="stable")[:, :count].copy()
        columns.append(explainer.columns[greatest])
        effects.append(np.take_along_axis(own, greatest, axis=1) + 0)  # which turns -0.0 into 0.0
    return Reasons(np.vstack(columns), np.vstack(effects), np.hstack(rivals) if rivals else None)


def _against_rival(
    explainer: Explainer, values: Floats, rows: Rows, places: Integers
) -> tuple[Floats, Integers]:
    outputs, each, own = explainer.outputs(rows), np.arange(len(places)), places[:, None]
    slots = np.arange(len(explainer.estimator.classes_) - 1)
    others = slots + (slots >= own)
    if not explainer.has_pairs:
        rivals = others[each, outputs[each[:, None], others].argmax(axis=1)]
        return values[each, :, places] - values[each, :, rivals], rivals
    pairs, signs = pair_number(own, slots, len(slots) + 1), np.sign(others - own)
    closest = each, (signs * outputs[each[:, None], pairs]).argmin(axis=1)
    return signs[closest][:, None] * values[each, :, pairs[closest]], others[closest]
