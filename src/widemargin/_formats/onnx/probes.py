"""Rows to try an export on, made from the model alone."""

import numpy as np

from widemargin._data import batches
from widemargin._formats.onnx.expansions import Expansion, KernelSums, Planes
from widemargin._support.arrays import Floats, Integers, Rows

_MOST_ANCHORS = 128
_CELLS_AT_A_TIME = 2**22


def rows_at_a_time(expansion: Expansion, width: int) -> int:
    return max(_CELLS_AT_A_TIME // max(width, expansion.width, len(expansion.intercepts)), 1)


def probes(expansion: Expansion, width: int, random: np.random.Generator) -> Floats:
    """Return support vectors, and points between, beyond and beside them, a quarter each.

    Only the last quarter moves columns apart that go together in the data.
    `width` is that of the model's input, which a table's encoding may have narrowed.
    """
    count = int(np.clip(rows_at_a_time(expansion, width) // 4, 2, _MOST_ANCHORS))
    anchors = _anchors(expansion, count, random)
    ways = np.roll(anchors, 1, axis=0) - anchors
    # Steps of every size, since a narrow kernel is flat except close to its vectors.
    near = anchors + ways * 10 ** random.uniform(-3, 0, (count, 1))
    along = anchors + ways * random.uniform(-0.25, 1.25, (count, 1))
    reach = np.abs(ways).mean(axis=0)
    usual = np.median(reach[reach > 0]) if reach.any() else 1.0
    steps = random.normal(size=anchors.shape) / np.sqrt(expansion.width)
    return np.vstack([anchors, near, along, anchors + steps * np.where(reach > 0, reach, usual)])


def _anchors(expansion: Expansion, count: int, random: np.random.Generator) -> Floats:
    if isinstance(expansion, KernelSums):
        vectors = expansion.expansion.vectors
        if not vectors.shape[0]:
            return random.normal(size=(count, expansion.width))
        return batches.dense(vectors[np.resize(random.permutation(vectors.shape[0]), count)])

    # A linear model keeps no rows, but they must have reached as far as its planes lie.
    chosen = np.resize(random.permutation(len(expansion.intercepts)), count)
    lengths = _lengths(expansion.normals[chosen])
    steps = random.normal(size=(count, expansion.width)) * np.maximum(1 / lengths, 1)
    return feet(expansion, chosen) + steps


def feet(planes: Planes, chosen: Integers) -> Floats:
    """Return the point of each chosen plane that is nearest to the origin."""
    normals = batches.dense(planes.normals[chosen])
    lengths = _lengths(normals)
    return normals / lengths * -planes.intercepts[chosen, None] / lengths


def _lengths(normals: Rows) -> Floats:
    lengths = np.sqrt(batches.squares(normals))[:, None]
    return np.where(lengths < 1e-100, 1, lengths)
