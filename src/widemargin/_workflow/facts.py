"""What there is to know of a fitted model and its rows, as the data that ``--json`` prints."""

import math
from dataclasses import asdict, astuple
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from widemargin._kernels.syntax import is_off, spell
from widemargin._meta.learning.base import KernelLearner
from widemargin._meta.learning.expression import terms
from widemargin._model.unwrap import unwrap
from widemargin._support.arrays import Floats, Integers
from widemargin._tables.auto import AutoKernel
from widemargin._tables.base import TableEstimator
from widemargin._tables.encode.decisions import decisions, describe
from widemargin._tables.encode.encoding import Encoding
from widemargin._tables.examples import Examples
from widemargin._tables.model import TableModel
from widemargin._tables.new_rows import class_names
from widemargin._workflow import SCORERS, own_name
from widemargin._workflow.scores import task_of

_CERTIFICATE = ("status", "kkt_violation", "primal", "dual", "gap", "convex", "gap_error")
# A model that was read from such a file has mere defaults for its other settings.
_IN_LIBSVM_FILES = ("kernel", "gamma", "degree", "coef0", "probability")


def describe_data(examples: Examples, *, has_folds: bool, **given: Any) -> dict[str, Any]:
    """`given` has what only the front end knows, such as the file's name."""
    order = "shuffled" if examples.times is None else "ordered"
    return {
        "file": None,
        "format": examples.format,
        "rows": len(examples),
        "notes": examples.notes,
        "target_inferred": False,
        "task_inferred": False,
        "weights": None,
        "groups": None,
        "folds": order if has_folds else None,
        "time_column": examples.time_column if has_folds else None,
    } | given


def describe_model(model: Any) -> dict[str, Any]:
    inside = unwrap(model)
    core, expansion = inside.estimator, inside.expansion
    is_table, is_pairwise = model is inside.table, get_tags(model).input_tags.pairwise
    encoding, search = model._encoding if is_table else None, inside.having("cv_results_")
    learner = next((one for one in inside.wrappers if isinstance(one, KernelLearner)), None)
    auto = inside.table if inside.ensemble else None
    settings = _setting(core.get_params(deep=False)) if auto is None else _own_settings(auto)
    certificate = getattr(core, "certificate_", None)
    if inside.fit and any(map(math.isnan, astuple(inside.fit.formulation))):  # from LIBSVM's file
        settings = {name: value for name, value in settings.items() if name in _IN_LIBSVM_FILES}
    return {
        "task": task_of(model),
        "target": model._origin.target if is_table else None,
        "classes": class_names(model) if is_classifier(model) else None,
        "features": getattr(model, "n_features_in_", None),
        "columns": _columns(model, encoding),
        "decisions": decisions(encoding) if encoding else {},
        "scaled": bool(is_table and (auto or model.scale) and not (model._verbatim or is_pairwise)),
        "estimator": type(auto or core).__name__,
        "settings": settings,
        "kernel": None if expansion is None else spell(expansion.kernel),
        "probabilities": hasattr(model, "predict_proba"),
        "support_vectors": len(core.support_) if hasattr(core, "support_") else None,
        "over_centres": bool(inside.fit and inside.fit.is_over_centres),
        "compression": inside.compression and asdict(inside.compression),
        "nonzero_weights": _count_nonzero(core.coef_) if expansion is None and not auto else None,
        "certificate": certificate and {name: getattr(certificate, name) for name in _CERTIFICATE},
        "tuning": None if search is None else _tuning(search),
        "learning": None if learner is None else _learning(model, learner),
        "auto": None if auto is None else _auto(auto),
    }


def _columns(model: Any, encoding: Encoding | None) -> list[dict[str, Any]] | None:
    if encoding is None:
        names = getattr(model, "feature_names_in_", ())
        return [{"name": str(name), "kind": "number", "details": ""} for name in names] or None
    details = {column.name: describe(column) for column in encoding.columns} | encoding.dropped
    return [column | {"details": details[column["name"]]} for column in model.columns_]


def _count_nonzero(weights: Any) -> int:
    return int(np.count_nonzero(weights.data if sparse.issparse(weights) else weights))


def _tuning(search: Any) -> dict[str, Any]:
    scoring = search.scoring or ("accuracy" if is_classifier(search) else "r2")
    scoring = own_name(scoring) if isinstance(scoring, str) else "score"
    sign, results = -1 if scoring in SCORERS else 1, search.cv_results_
    return {
        "scoring": scoring,
        "chosen": _setting(search.best_params_),
        "selection_score": sign * search.best_score_,
        "folds": search.n_splits_,
        "tried": [
            _setting(setting) | {"score": sign * score}
            for setting, score in zip(results["params"], results["mean_test_score"], strict=True)
        ],
    }


def _setting(setting: dict[str, Any]) -> dict[str, Any]:
    return {name: spell(value) if name == "kernel" else value for name, value in setting.items()}


def _learning(model: Any, learner: KernelLearner) -> dict[str, Any]:
    # Most terms were given their weight by the learner, in front.
    off: list[Any] = [term.kernel for term in terms(learner.kernel_) if is_off(term.kernel)]
    return {
        "tried": learner.n_iter_,
        "criterion": learner.history_["criterion"],
        "switched_off": [spell(k.k2 if is_off(getattr(k, "k1", None)) else k) for k in off],
        "relevances": _relevances(model, learner),
    }


def _own_settings(model: AutoKernel) -> dict[str, Any]:
    """Those of the table are told with its columns."""
    of_table = TableEstimator._default_parameters()
    return {name: one for name, one in model.get_params(deep=False).items() if name not in of_table}


def _auto(model: AutoKernel) -> dict[str, Any]:
    columns, shares = model.estimator_._relevances()
    return {
        "members": [dict(member, kernel=spell(member.kernel)) for member in model.members_],
        "out_of_fold": dict(model.out_of_fold_),
        "relevances": _ranked(model, columns, shares),
    }


def _relevances(model: Any, learner: KernelLearner) -> list[dict[str, Any]] | None:
    if learner._record.relevances is None:
        return None
    features, shares = learner._record.relevances
    columns = model._sources()[features] if isinstance(model, TableModel) else features
    return _ranked(model, columns, shares)


def _ranked(model: Any, columns: Integers, shares: Floats) -> list[dict[str, Any]]:
    """List the columns that have any share, the greatest first. A LIBSVM file may have billions."""
    first = (model._origin.first_index or 0) if isinstance(model, TableEstimator) else 0
    columns, places = np.unique(columns, return_inverse=True)
    totals, names = np.bincount(places, shares), getattr(model, "feature_names_in_", None)
    return [
        {
            "name": f"feature {int(columns[at]) + first}" if names is None else names[columns[at]],
            "share": float(totals[at]),
        }
        for at in np.argsort(-totals, kind="stable")
        if totals[at] > 0
    ]
