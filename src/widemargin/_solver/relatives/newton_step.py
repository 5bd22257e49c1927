"""One Newton step of kernel logistic regression, by preconditioned conjugate gradients.

The scores are F = K A + b, and the objective is ½ tr AᵀKA + loss(F). With G = A + loss′(F) and the
loss's Hessian H = R Rᵀ, the step in A is R u - G, where (I + RᵀK R) u = RᵀK G. That system has no
eigenvalue below 1, and its residual bounds the step's error in the norm of the full Hessian.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from widemargin._solver.newton_parts import ConjugateGradients
from widemargin._support.arrays import Floats

# The error that a step may have, as a share of its length.
_FORCING = 0.03
_CELLS_AT_A_TIME = 2**21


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
        self._p, self._costs, self._contrasts = probabilities, costs[:, None], contrasts
        self._roots = np.sqrt(self._costs * probabilities)
        mass = self._costs * probabilities
        # Built from the off-diagonal entries, which stay exact where a probability is nearly 1.
        links = mass.T @ probabilities
        np.fill_diagonal(links, 0)
        total = contrasts.T @ (np.diag(links.sum(axis=1)) - links) @ contrasts
        self._inverse = linalg.pinvh(total)

    def intercepts_for(self, gradient: Floats) -> Floats:
        """Return the shift of all scores that changes the loss's summed gradient by this sum."""
        return self._inverse @ gradient.sum(axis=0)

    def hessian_times(self, scores: Floats) -> Floats:
        return self._root(self._root_transposed(scores))

    def root(self, u: Floats) -> Floats:
        """Return R u, whose columns sum to zero."""
        raw = self._root(u)
        return raw - self.hessian_times(self.intercepts_for(raw))

    def root_transposed(self, scores: Floats) -> Floats:
        """Return Rᵀ scores, which ignores a shift of all scores."""
        return self._root_transposed(scores - self.intercepts_for(self.hessian_times(scores)))

    def _root(self, u: Floats) -> Floats:
        scaled = self._roots * u
        return (scaled - self._p * scaled.sum(axis=1, keepdims=True)) @ self._contrasts

    def _root_transposed(self, scores: Floats) -> Floats:
        logits = scores @ self._contrasts.T
        return self._roots * (logits - (self._p * logits).sum(axis=1, keepdims=True))

    def preconditioner(self, L: Floats, left: Floats) -> Callable[[Floats], Floats]:
        """Return Woodbury's inverse of the system, up to scale, with LLᵀ in the place of K."""
        rank, width = L.shape[1], self._contrasts.shape[1]
        if rank == 0:
            return np.copy
        inner, cross = np.zeros((width, rank, width * rank)), np.zeros((width, rank, width))
        step, tail = max(_CELLS_AT_A_TIME // (width * rank), 1), 0.0
        for j, unit in enumerate(np.eye(width)):
            line = self.hessian_times(unit)
            cross[j] = L.T @ line
            tail += float(left @ line[:, j]) / (len(L) * width)
            for top in range(0, len(L), step):
                part = L[top : top + step]
                scaled = line[top : top + step, j:, None] * part[:, None, :]
                inner[j, :, j * rank :] += part.T @ scaled.reshape(len(part), -1)
        # Only the upper triangle is filled, and only that is read.
        matrix, coupling = inner.reshape(width * rank, -1), cross.reshape(-1, width)
        rounding = 1e-13 * matrix.trace()
        matrix -= coupling @ self._inverse @ coupling.T
        matrix[np.diag_indices_from(matrix)] += 1 + max(tail, 0) + rounding
        try:
            factor = linalg.cho_factor(matrix, check_finite=False)
        except linalg.LinAlgError:
            return np.copy

        def apply(residual: Floats) -> Floats:
            parts = linalg.cho_solve(
                factor, (self.root(residual).T @ L).ravel(), check_finite=False
            )
            return residual - self.root_transposed(L @ parts.reshape(width, rank).T)

        return apply


def newton_step(
    times: Callable[[Floats], Floats],
    curvature: Curvature,
    precondition: Callable[[Floats], Floats],
    gradient: Floats,
    most_passes: int,
) -> Step:
    """Return the step for the gradient G, from coefficients whose columns sum to zero.

    `times` multiplies by K.
    """
    shift = curvature.intercepts_for(gradient)
    coefficients = curvature.hessian_times(shift) - gradient
    images = times(coefficients)
    method, passes = ConjugateGradients(-curvature.root_transposed(images), precondition), 1
    shift_length = np.vdot(shift, gradient.sum(axis=0))
    while True:
        length = abs(np.vdot(coefficients, images)) + shift_length
        length += np.square(curvature.root_transposed(images)).sum()
        is_accurate = bool(np.square(method.residual).sum() <= _FORCING**2 * length)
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
    intercepts = -shift - curvature.intercepts_for(curvature.hessian_times(images))
    return Step(coefficients, images, intercepts, passes, is_accurate)
