"""What there is to know of any stored model, as the plain data that ``--json`` prints."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from widemargin._cli.learning import describe_learning
from widemargin._kernels.syntax import spell
from widemargin._tables.encode.decisions import decisions, describe
from widemargin._tables.encode.encoding import Encoding
from widemargin._tables.model import TableModel
from widemargin._tables.new_rows import class_names
from widemargin._workflow import SCORERS
from widemargin._workflow.scores import task_of

_CERTIFICATE = ("status", "kkt_violation", "primal", "dual", "gap", "convex")
# A model that was read from such a file has mere defaults for its other settings.
_IN_LIBSVM_FILES = ("kernel", "gamma", "degree", "coef0", "probability")


def describe_model(model: Any) -> dict[str, Any]:
    is_table = isinstance(model, TableModel)
    is_pairwise = get_tags(model).input_tags.pairwise
    encoding = model._encoding if is_table else None
    outer = model.estimator_ if is_table else model
    core = getattr(outer, "best_estimator_", outer)
    expansion = core._fit.expansion if hasattr(core, "_fit") else getattr(core, "_expansion", None)
    settings = core.get_params(deep=False)
    if "kernel" in settings:
        settings["kernel"] = spell(settings["kernel"])
    certificate = getattr(core, "certificate_", None)
    if certificate and certificate.status == "unchecked":
        settings = {name: value for name, value in settings.items() if name in _IN_LIBSVM_FILES}
    return {
        "task": task_of(model),
        "target": model._origin.target if is_table else None,
        "classes": class_names(model) if is_classifier(model) else None,
        "features": getattr(model, "n_features_in_", None),
        "columns": _columns(model, encoding),
        "decisions": decisions(encoding) if encoding else {},
        "scaled": bool(is_table and model.scale and not (model._verbatim or is_pairwise)),
        "estimator": type(core).__name__,
        "settings": settings,
        "kernel": None if expansion is None else spell(expansion.kernel),
        "probabilities": hasattr(model, "predict_proba"),
        "support_vectors": len(core.support_) if hasattr(core, "support_") else None,
        "nonzero_weights": _count_nonzero(core.coef_) if expansion is None else None,
        "certificate": certificate and {name: getattr(certificate, name) for name in _CERTIFICATE},
        "tuning": _tuning(outer) if hasattr(outer, "cv_results_") else None,
        "learning": describe_learning(model),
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
    own = {theirs: ours for ours, theirs in SCORERS.items()}
    sign, results = -1 if scoring in own else 1, search.cv_results_
    return {
        "scoring": own.get(scoring, scoring),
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
