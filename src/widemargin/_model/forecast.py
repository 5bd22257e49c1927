"""Telling whoever watches an exact fit that it will take hours, where that is clear."""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np

from widemargin._data import batches
from widemargin._engines.devices import CPU
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.precomputed import Precomputed
from widemargin._model.train import train
from widemargin._solver.formulations import CClassification, EpsilonRegression, Formulation
from widemargin._solver.settings import Settings
from widemargin._solver.training import TrainingSet
from widemargin._support.deadline import Deadline
from widemargin._support.forks import cached_property
from widemargin._support.progress import Progress, Watcher

_HOUR = 3600
_LEAST_HOURS = 2
_SECONDS_TO_JUDGE = 20  # the pace of the steps by
_SAMPLES = 2000, 8000
_ALTERNATIVES = {CClassification: "NystroemSVC", EpsilonRegression: "NystroemSVR"}


class Forecast:
    """A watcher that adds advice. A fit needs a step for each two support vectors at the least."""

    def __init__(
        self,
        watcher: Watcher,
        X: Any,
        training: TrainingSet,
        kernel: BuiltIn,
        formulation: Formulation,
        settings: Settings,
    ) -> None:
        self._watcher, self._X, self._training = watcher, X, training
        self._kernel, self._formulation, self._settings = kernel, formulation, settings
        self._started = time.monotonic()
        self._applies = (
            type(formulation) in _ALTERNATIVES
            and not formulation.is_hard
            and settings.max_iter < 0
            and len(training.rows) > _SAMPLES[-1]
            and not isinstance(kernel, Precomputed)
        )

    def __call__(self, progress: Progress) -> None:
        self._watcher(replace(progress, advice=self._advice(progress.steps)))

    def _advice(self, steps: int) -> str:
        seconds, training = time.monotonic() - self._started, self._training
        if not (self._applies and steps and seconds >= _SECONDS_TO_JUDGE):
            return ""
        entries = len(training.rows) * max(len(training.class_sizes) - 1, 1)
        most_hours = entries / 2 * seconds / steps / _HOUR
        if most_hours < _LEAST_HOURS or most_hours * self._support_share < _LEAST_HOURS:
            return ""
        return (
            f"At this pace the exact fit will take about {most_hours * self._support_share:,.0f} "
            f"hours or more. {_ALTERNATIVES[type(self._formulation)]} (--centres) takes time in "
            "proportion to the rows, and states what it loses."
        )

    @cached_property
    def _support_share(self) -> float:
        """On easy data it falls as rows are added, so two samples give the trend."""
        few, more = map(self._share_in, _SAMPLES)
        power = math.log(min(more / few, 1), _SAMPLES[1] / _SAMPLES[0])
        return more * (len(self._training.rows) / _SAMPLES[1]) ** power

    def _share_in(self, count: int) -> float:
        whole = self._training
        drawn = np.random.default_rng(0).choice(len(whole.rows), count, replace=False)
        places = np.union1d(drawn, whole.class_starts)
        sizes = np.diff(places.searchsorted(whole.class_starts), append=len(places))
        targets = whole.targets[places] if len(whole.targets) else whole.targets
        sample = TrainingSet(np.arange(len(places)), sizes, whole.weights[places], targets)
        X, settings = batches.take(self._X, whole.rows[places]), replace(self._settings, device=CPU)
        fit = train(X, sample, self._kernel, self._formulation, settings, deadline=Deadline(5))
        coefficients = fit.expansion.coefficients
        return max(int(np.count_nonzero(coefficients)), 1) / (len(coefficients) * len(places))
