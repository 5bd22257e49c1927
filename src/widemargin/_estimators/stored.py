"""Pickling an estimator as its parameters and the versioned state of its fit."""

from inspect import signature
from typing import Any

from sklearn.base import BaseEstimator

from widemargin._model.migrations import migrated
from widemargin._model.state import FORMAT_VERSION, State, require_known_format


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
