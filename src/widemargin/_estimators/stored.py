"""The estimators' base: pickles of parameters and a versioned state, and quick checks."""

from functools import cache
from inspect import signature
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from widemargin._model.migrations import migrated
from widemargin._model.state import FORMAT_VERSION, State, require_known_format

_SIMPLE = frozenset([type(None), bool, int, float, str])


class StoredEstimator(BaseEstimator):
    """An estimator whose fit is plain data, so that no stored model names a private class.

    Public subclasses set ``__module__ = "widemargin"``, the path that pickles record.
    """

    # Every attribute that `_restore_fit` sets. The rest of `__dict__` is pickled as usual.
    _fit_attributes: tuple[str, ...] = ()

    def _export_fit(self) -> State:
        """Return what the fit learned."""
        raise NotImplementedError

    def _restore_fit(self, state: State) -> None:
        """Become fitted from what `_export_fit` gave; raise ValueError if it is inconsistent."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        raise NotImplementedError

    def __getstate__(self) -> State:
        return {
            "format": FORMAT_VERSION,
            "attributes": {k: v for k, v in vars(self).items() if k not in self._fit_attributes},
            "fit": self._export_fit() if self.__sklearn_is_fitted__() else None,
        }

    def __setstate__(self, state: State) -> None:
        require_known_format(state["format"])
        # Parameters that are younger than the pickle take their defaults.
        self.__dict__.update(self._default_parameters(), **state["attributes"])
        if state["fit"] is not None:
            self._restore_fit(migrated(state["fit"]))

    @classmethod
    def _default_parameters(cls) -> dict[str, Any]:
        return {
            name: parameter.default
            for name, parameter in signature(cls.__init__).parameters.items()
            if parameter.default is not parameter.empty
        }


class QuickEstimator(StoredEstimator):
    """One whose fits and predictions can take less time than scikit-learn's checks of them."""

    _last_valid: ClassVar[object] = None  # a class and its settings, which need no second check

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """scikit-learn reads the signature anew each time."""
        names: list[str] = super()._get_param_names()
        return names

    def _validate_params(self) -> None:
        values = [getattr(self, name) for name in self._get_param_names()]
        types = tuple(map(type, values))  # since True == 1 == 1.0
        settings = (type(self), values, types) if _SIMPLE.issuperset(types) else None
        if settings is None or settings != QuickEstimator._last_valid:
            super()._validate_params()
            QuickEstimator._last_valid = settings

    def _require_fit(self) -> None:
        # scikit-learn's check builds the tags, which takes longer than predicting a row.
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
