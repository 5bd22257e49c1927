"""`patch_sklearn` and `unpatch_sklearn`.

They replace methods, and never classes. Other names for a class, its subclasses, its instances and
their pickles then need no care, whether they are older than the patch or outlive it.
"""

from functools import partial, wraps
from typing import Any

import sklearn
from joblib.parallel import LokyBackend, MultiprocessingBackend
from sklearn.svm._base import BaseLibSVM, BaseSVC

from widemargin._formats.scikit_learn import solvers
from widemargin._formats.scikit_learn.attributes import LINEAR_SVMS
from widemargin._formats.scikit_learn.certificates import certificate_of
from widemargin._formats.scikit_learn.solvers import Method

# What each class had under each name, or None if it had nothing of its own.
_originals: dict[tuple[type, str], Any] = {}


def patch_sklearn() -> None:
    """Make the estimators of ``sklearn.svm`` fit and predict with widemargin's solvers.

    Use it for code that you cannot edit, such as a library that imports ``sklearn.svm`` itself.
    It covers `SVC`, `NuSVC`, `SVR`, `NuSVR`, `OneClassSVM`, `LinearSVC` and `LinearSVR`, in this
    process and in the worker processes that joblib runs tasks in. A second call does nothing.

    The classes stay scikit-learn's, so the order of imports does not matter, and a model that is
    fitted under the patch is an ordinary scikit-learn model. While the patch is on, such a model
    also has a ``certificate_``, which shows that widemargin fitted it.
    ``python -m widemargin.patch script.py`` runs a script under the patch.

    Raises
    ------
    RuntimeError
        If this version of scikit-learn lacks a method that the patch replaces. Nothing is patched.

    See Also
    --------
    unpatch_sklearn : Undo the patch.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from widemargin import patch_sklearn, unpatch_sklearn
    >>> X, y = load_iris(return_X_y=True)
    >>> patch_sklearn()
    >>> SVC().fit(X, y).certificate_.status
    'optimal'
    >>> unpatch_sklearn()
    """
    if _originals:
        return
    replacements = _replacements()
    for owner, name in replacements:
        if not hasattr(owner, name):
            raise RuntimeError(
                f"scikit-learn {sklearn.__version__} cannot be patched, because it has no "
                f"{owner.__name__}.{name}. Upgrade widemargin, or import the estimators from it"
            )
    for (owner, name), replacement in replacements.items():
        _set(owner, name, _as_method(replacement, getattr(owner, name)))
    for owner in (BaseLibSVM, *LINEAR_SVMS):
        _set(owner, "certificate_", property(certificate_of))


def unpatch_sklearn() -> None:
    """Give ``sklearn.svm`` its own solvers back. Without a patch, this does nothing.

    Models that were fitted under the patch keep their coefficients, and go on predicting. Their
    ``certificate_`` is hidden until the patch is on again, but `certify` still takes them.

    See Also
    --------
    patch_sklearn : Apply the patch.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from widemargin import patch_sklearn, unpatch_sklearn
    >>> patch_sklearn()
    >>> model = SVC().fit([[0], [1]], ["no", "yes"])
    >>> unpatch_sklearn()
    >>> model.predict([[0.9]]).tolist()
    ['yes']
    """
    while _originals:
        (owner, name), original = _originals.popitem()
        if original is None:
            delattr(owner, name)
        else:
            setattr(owner, name, original)


def _set(owner: type, name: str, value: Any) -> None:
    _originals[owner, name] = vars(owner).get(name)
    setattr(owner, name, value)


def _replacements() -> dict[tuple[type, str], Method]:
    found: dict[tuple[type, str], Method] = {}
    for layout in ("_dense", "_sparse"):
        found[BaseLibSVM, f"{layout}_fit"] = solvers.fit_kernel_svm
        found[BaseLibSVM, f"{layout}_decision_function"] = solvers.decision_function
        found[BaseLibSVM, f"{layout}_predict"] = solvers.predict
        found[BaseSVC, f"{layout}_predict_proba"] = solvers.predict_proba
    for linear in LINEAR_SVMS:
        found[linear, "fit"] = solvers.fit_linear_svm
    for backend in (LokyBackend, MultiprocessingBackend):
        # The latter is its name before joblib 1.5.
        found[backend, "submit" if hasattr(backend, "submit") else "apply_async"] = _submit
    return found


def _as_method(replacement: Method, original: Method) -> Method:
    @wraps(original)  # scikit-learn reads the signature of `fit`
    def method(self: Any, *arguments: Any, **options: Any) -> Any:
        return replacement(original, self, *arguments, **options)

    return method


def _submit(original: Method, backend: Any, func: Method, callback: Any = None) -> Any:
    return original(backend, partial(_run_patched, func), callback)


def _run_patched(task: Method) -> Any:
    """joblib keeps its workers for later, so the patch travels with each task and ends with it."""
    if _originals:
        return task()
    patch_sklearn()
    try:
        return task()
    finally:
        unpatch_sklearn()
