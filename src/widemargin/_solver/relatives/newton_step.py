"""One Newton step of kernel logistic regression, by preconditioned conjugate gradients.

The scores are F = K A + b, and the objective is ½ tr AᵀKA + loss(F). With G = A + loss′(F) and the
loss's Hessian H = R Rᵀ, the step in A is R u - G, where (I + RᵀK R) u = RᵀK G. That system has no
eigenvalue below 1, and its residual bounds the step's error in the norm of the full Hessian.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from widemargin._solver.newton_parts import ConjugateGradients
from widemargin._solver.relatives.nystrom import Nystrom
from widemargin._support.arrays import Floats


@dataclass(frozen=True)
class Step:
    coefficients: Floats
    images: Floats  # K times the coefficients
    intercepts: Floats
    passes: int
    is_accurate: bool


class Curvature:
    """The loss's Hessian, a small block for each row, and its root with the intercepts removed."""

    def __init__(self, probabilities: Floats, costs: Floats, contrasts: Floats) -> None:
        self._p, self._costs, self._contrasts = probabilities, costs, contrasts
        mass = costs * probabilities
        self._roots = np.sqrt(mass)
        # Of each row's block, roughly the greatest eigenvalue.
        self.weights = (mass * (1 - probabilities)).max(axis=0)
        # Built from the off-diagonal entries, which stay exact where a probability is nearly 1.
        links = mass @ probabilities.T
        np.fill_diagonal(links, 0)
        total = contrasts.T @ (np.diag(links.sum(axis=1)) - links) @ contrasts
        self.inverse = np.linalg.pinv(total, hermitian=True)  # of the intercepts' Hessian

    def hessian_times(self, scores: Floats) -> Floats:
        return self._root(self._root_transposed(scores))

    def root(self, u: Floats) -> Floats:
        """Return R u, whose rows sum to zero."""
        return self._root(self._without_shifts(u))

    def root_transposed(self, scores: Floats) -> Floats:
        """Return Rᵀ scores, which ignores a shift of all scores."""
        return self._without_shifts(self._root_transposed(scores))

    def _without_shifts(self, u: Floats) -> Floats:
        scaled = self._roots * u
        sums = (scaled.sum(axis=1) - self._p @ scaled.sum(axis=0)) @ self._contrasts
        logits = self._contrasts @ (self.inverse @ sums)
        return u - self._roots * (logits[:, None] - logits @ self._p)

    def _root(self, u: Floats) -> Floats:
        scaled = self._roots * u
        scaled -= self._p * scaled.sum(axis=0)
        return self._contrasts.T @ scaled

    def _root_transposed(self, scores: Floats) -> Floats:
        logits = self._contrasts @ scores
        return self._roots * (logits - np.einsum("ij,ij->j", self._p, logits))

    def low_rank_solver(self, nystrom: Nystrom) -> Callable[[Floats], Floats]:
        """Return the map from G to the u that solves the system with LᵀL in the place of K."""
        C, L, means = self._contrasts, nystrom.L, self._contrasts.T @ self._p
        rank, width = len(L), C.shape[1]
        inner, cross = np.zeros((width, rank, width, rank)), np.zeros((width, rank, width))
        for j in range(width if rank else 0):
            entries = self._costs * ((C[:, j:].T * C[:, j]) @ self._p - means[j:] * means[j])
            inner[j, :, j:] = nystrom.grams(entries).swapaxes(0, 1)
            cross[j:, :, j] = nystrom.gram.inner(entries, L)
            cross[j, :, j:] = cross[j:, :, j].T
        matrix, coupling = inner.reshape(width * rank, width * rank), cross.reshape(-1, width)
        gram = nystrom.gram
        gram.core.add_product(gram.pool, -coupling @ self.inverse, coupling.T.copy(), matrix)
        factor = nystrom.factorised(matrix, 1 + (nystrom.left * self.weights).mean() / width)
        return lambda gradient: self.root_transposed(nystrom.through(factor, gradient))


def newton_step(
    nystrom: Nystrom, curvature: Curvature, gradient: Floats, forcing: float, most_passes: int
) -> Step:
    """Return the step for the gradient G, from coefficients whose rows sum to zero.

    `forcing` is the error that it may have, as a share of its length.
    """
    times, solver = nystrom.gram.times, curvature.low_rank_solver(nystrom)
    shift = curvature.inverse @ gradient.sum(axis=1, keepdims=True)
    coefficients = curvature.hessian_times(shift.repeat(gradient.shape[1], 1)) - gradient
    start = -solver(coefficients)
    coefficients += curvature.root(start)
    images, passes = times(coefficients), 1
    method = ConjugateGradients(
        -curvature.root_transposed(images) - start,
        lambda residual: residual - solver(curvature.root(residual)),
    )
    method.solution += start
    shift_length = np.vdot(shift, gradient.sum(axis=1))
    while True:
        scaled = method.residual + method.solution  # is -Rᵀ images
        length = abs(np.vdot(coefficients, images)) + shift_length + np.vdot(scaled, scaled)
        is_accurate = bool(np.vdot(method.residual, method.residual) <= forcing**2 * length)
        if is_accurate or passes >= most_passes:
            break
        direction = method.next_direction()
        moved = curvature.root(direction)
        moved_images = times(moved)
        passes += 1
        bend = float(np.vdot(direction, direction) + np.vdot(moved, moved_images))
        if not (bend > 0 and method.size > 0):
            break
        share = method.advance(direction + curvature.root_transposed(moved_images), bend)
        coefficients += share * moved
        images += share * moved_images
    sums = curvature.hessian_times(images).sum(axis=1, keepdims=True)
    return Step(coefficients, images, -shift - curvature.inverse @ sums, passes, is_accurate)
