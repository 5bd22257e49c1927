"""The estimators' base: pickles of parameters and a versioned state, and quick checks."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from inspect import signature
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from widemargin._model.compression import Compression
from widemargin._model.migrations import migrated
from widemargin._model.state import FORMAT_VERSION, State, require_known_format
from widemargin._model.unwrap import unwrap

_SIMPLE = frozenset([type(None), bool, int, float, str])


class StoredEstimator(BaseEstimator):
    """An estimator whose fit is plain data, so that no stored model names a private class.

    Public subclasses set ``__module__ = "widemargin"``, the path that pickles record.
    """

    _last_valid: ClassVar[object] = None  # a class and its settings, which need no second check
    _fit_name: ClassVar[str]  # the attribute that only a fitted estimator has
    # Every attribute that `_restore_fit` sets. The rest of `__dict__` is pickled as usual.
    _fit_attributes: tuple[str, ...] = ()

    def _export_fit(self) -> State:
        """Return what the fit learned."""
        raise NotImplementedError

    def _restore_fit(self, state: State) -> None:
        """Become fitted from what `_export_fit` gave; raise ValueError if it is inconsistent."""
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return self._fit_name in vars(self)

    @property
    def compression_(self) -> Compression:
        """What `compress` changed. Only a model that it made has this."""
        if (report := unwrap(self, deep=True).compression) is None:
            raise AttributeError("compression_ exists only in a model that compress made")
        return report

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

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """scikit-learn reads the signature anew each time."""
        names: list[str] = super()._get_param_names()
        return names

    def _validate_params(self) -> None:
        """scikit-learn's check can take longer than a small fit."""
        values = [getattr(self, name) for name in self._get_param_names()]
        types = tuple(map(type, values))  # since True == 1 == 1.0
        settings = (type(self), values, types) if _SIMPLE.issuperset(types) else None
        if settings is None or settings != StoredEstimator._last_valid:
            super()._validate_params()
            StoredEstimator._last_valid = settings

    def _require_fit(self) -> None:
        # scikit-learn's check builds the tags, which takes longer than predicting a row.
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    @contextmanager
    def _restored_on_failure(self) -> Iterator[None]:
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
