"""A search's results, in the form of GridSearchCV's `cv_results_`."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from widemargin._meta.tuning.results import Result
from widemargin._model.state import State
from widemargin._model.stored_parts import array_in, require


def tabulate(results: list[Result], names_kernel: bool) -> State:
    """Return the record as plain data."""
    cells = [result.setting.parameters for result in results]
    for cell in cells:
        # A kernel that is a value carries its gamma, so without it the cell would not be whole.
        if not names_kernel and (isinstance(cell["kernel"], str) or "gamma" not in cell):
            del cell["kernel"]
    return {"params": cells, "scores": np.array([result.scores for result in results])}


def as_cv_results(record: State) -> dict[str, Any]:
    cells = record["params"]
    require(isinstance(cells, list) and all(isinstance(cell, dict) for cell in cells), "params")
    require(all(cell.keys() <= {"C", "epsilon", "gamma", "kernel"} for cell in cells), "params")
    scores = array_in(record, "scores", np.float64, (len(cells), np.shape(record["scores"])[1]))
    require(scores.size > 0, "scores")
    results: dict[str, Any] = {}
    for name in sorted({name for cell in cells for name in cell}):
        is_number = all(isinstance(cell.get(name, 0.0), float) for cell in cells)
        column = np.ma.MaskedArray(np.zeros(len(cells), float if is_number else object), mask=True)
        for place, cell in enumerate(cells):
            if name in cell:
                column[place] = cell[name]
        results[f"param_{name}"] = column
    results["params"] = cells
    results.update({f"split{fold}_test_score": line for fold, line in enumerate(scores.T)})
    with np.errstate(invalid="ignore"):
        means = results["mean_test_score"] = scores.mean(axis=1)
        results["std_test_score"] = scores.std(axis=1)
    ranks = rankdata(np.where(np.isnan(means), np.inf, -means), method="min")
    return {**results, "rank_test_score": ranks.astype(np.int32)}
