"""An expansion over centres, which all pairs of classes share."""

from dataclasses import fields, replace

import numpy as np

from widemargin._data import batches
from widemargin._model.expansion import KernelExpansion, pair_number
from widemargin._model.relatives import FullExpansion
from widemargin._model.state import State
from widemargin._support.arrays import Integers


class CentreExpansion(FullExpansion):
    """`coefficients` is (pairs, centres), and `class_sizes` counts the centres from each class."""

    @staticmethod
    def _lines_and_outputs(sizes: Integers, state: State) -> tuple[int, int]:
        pairs = max(len(sizes) * (len(sizes) - 1) // 2, 1)
        return pairs, pairs

    def to_state(self) -> State:
        return {**super().to_state(), "over_centres": True}

    def _has_its_vectors(self) -> bool:
        return bool(self.compression or self.class_sizes.any())

    def _suits_tournament(self) -> bool:
        return False

    def by_class(self) -> KernelExpansion:
        """Return the same in LIBSVM's layout, where a vector serves only its own class's pairs."""
        classes, count = len(self.class_sizes), len(self.support)
        parts = {each.name: getattr(self, each.name) for each in fields(KernelExpansion)}
        if classes < 3:
            return KernelExpansion(**parts)
        # Each class has a copy of every centre, for the pairs in which it comes first.
        coefficients = np.zeros((classes - 1, classes - 1, count))
        own, slot = np.triu_indices(classes - 1)
        coefficients[slot, own] = self.coefficients[pair_number(own, slot, classes)]
        copies = np.tile(np.arange(count), classes - 1)
        return replace(
            KernelExpansion(**parts),
            support=self.support[copies],
            vectors=batches.take(self.vectors, copies),
            class_sizes=np.append(np.full(classes - 1, count), [0]).astype(np.int32),
            coefficients=coefficients.reshape(classes - 1, -1),
        )
