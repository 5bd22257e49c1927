"""A batch's variables on the GPU, and the occasional steps that sweep over all of them."""

import numpy as np
import torch

from widemargin._engines.gpu import runtime
from widemargin._engines.gpu.programs.arrays import Batch, Terms
from widemargin._engines.problem import Point, Problems
from widemargin._support.arrays import Integers

# A whole move is worth a small loss, because it lands variables on their bounds.
_NEARLY_WHOLE = 0.7


class Variables:
    """Nothing here but `point` waits for the GPU."""

    def __init__(self, problems: Problems) -> None:
        self.starts, self.sizes, self.groups = problems.starts, problems.sizes, problems.groups
        self.most_active = self.sizes.copy()  # the GPU's counts are never higher
        total, starts = len(problems.rows), runtime.upload(problems.starts, torch.int32)
        self._every = torch.arange(total, dtype=torch.int32, device=runtime.DEVICE)
        self._owners = torch.bucketize(self._every, starts[1:], right=True)
        self._linear = runtime.upload(problems.linear)
        self._is_active = torch.ones_like(self._every, dtype=torch.bool)
        self._listed: tuple[bytes, torch.Tensor] = (b"", self._every)

        # β, negative gradient and error: as the rounds have them, and as float64 last found them.
        self._live, self._exact = runtime.zeros(2, 3, -(-total // 16) * 16)[:, :, :total]
        self._live[0] = runtime.upload(problems.start)
        if (known := problems.known) is not None and known.error is not None:
            self._exact[:] = runtime.upload(np.array([known.beta, known.neg_gradient, known.error]))
        else:
            self._exact[1:] = self._at_zero()
        rows, counts = runtime.upload(problems.rows, torch.int32), starts.diff()
        group = runtime.upload(problems.group, torch.uint8)
        self.batch = Batch(
            *(starts, rows, runtime.upload(problems.low), runtime.upload(problems.high)),
            *(group, *self._live, self._every.clone(), counts),
        )
        self.terms = Terms(rows.clone(), runtime.zeros(total), torch.zeros_like(counts))

    def _at_zero(self) -> torch.Tensor:
        """Return the negative gradient and its error at β = 0."""
        return torch.stack([-self._linear, 2.0**-53 * self._linear.abs()])

    def listed(self, chosen: Integers) -> torch.Tensor:
        """Return these problems' positions on the GPU. Most rounds ask for the same ones."""
        if self._listed[0] != chosen.tobytes():
            self._listed = (chosen.tobytes(), runtime.upload(chosen, torch.int32))
        return self._listed[1]

    def _owned_by(self, chosen: Integers) -> torch.Tensor:
        is_chosen = np.zeros(len(self.sizes), bool)
        is_chosen[chosen] = True
        return runtime.upload(is_chosen, torch.bool)[self._owners]

    def _tally(self, flags: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return how many flags precede each variable, and each problem and the end."""
        earlier = torch.nn.functional.pad(flags.cumsum(0, dtype=torch.int32), (1, 0))
        return earlier[:-1], earlier[self.batch.starts]

    def _packed(self, flags: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return each problem's variables with the flagged ones first, and how many those are."""
        earlier, edges = self._tally(flags)
        counts, ahead = edges.diff(), earlier - edges[self._owners]
        first, behind = self.batch.starts[self._owners], counts[self._owners] - ahead
        places = torch.where(flags, first + ahead, self._every + behind)
        return torch.empty_like(self._every).scatter_(0, places.long(), self._every), counts

    def _activate(self, is_active: torch.Tensor) -> None:
        self._is_active = is_active
        active, counts = self._packed(is_active)
        self.batch = self.batch._replace(active=active, counts=counts)

    def shrink(self, chosen: Integers, extremes: torch.Tensor, is_kept: torch.Tensor) -> None:
        """Set aside the variables that are in no violating pair."""
        batch, line = self.batch, self._owners * self.groups + self.batch.group
        top, bottom, _ = extremes.view(-1, 3).unbind(1)
        rises = (batch.beta < batch.high) & (batch.neg_gradient >= bottom[line])
        falls = (batch.beta > batch.low) & (batch.neg_gradient <= top[line])
        self._activate(self._is_active & (rises | falls | is_kept.bool() | ~self._owned_by(chosen)))

    def rewind(self, chosen: Integers, *, afresh: bool) -> None:
        """Restore all variables to their last exact gradient, and list the moves since as terms.

        Where that would take more terms than β has, or if `afresh`, start from β = 0 instead.
        """
        is_own, beta = self._owned_by(chosen), self.batch.beta
        self._activate(self._is_active | is_own)
        self.most_active[chosen] = self.sizes[chosen]
        moves = beta - self._exact[0]
        is_cold = self._tally(moves != 0)[1].diff() >= self._tally(beta != 0)[1].diff()
        is_cold = is_cold[self._owners] | afresh
        earlier = torch.where(is_cold, self._at_zero(), self._exact[1:])
        self._live[1:] = torch.where(is_own, earlier, self._live[1:])
        moves = torch.where(is_cold, beta, moves)
        order, counts = self._packed(moves != 0)
        self.terms = Terms(self.batch.rows[order], moves[order], counts)

    def remember(self, chosen: Integers) -> None:
        """Keep these problems' gradient as exact."""
        self._exact[:] = torch.where(self._owned_by(chosen), self._live, self._exact)

    def merge_alphas(self, chosen: Integers) -> None:
        """A model keeps only α − α* of a regression row, so that is the point to check."""
        pairs, low, high = self.batch.beta.view(-1, 2), self.batch.low, self.batch.high
        total = pairs.sum(1)
        first = total.clamp(low[::2], high[::2])
        merged = torch.stack([first, total - first], 1)
        pairs[:] = torch.where(self._owned_by(chosen).view(-1, 2), merged, pairs)

    def stretch(self, chosen: Integers) -> None:
        """Scale β by the best factor. In a cone, blocks alone would creep along an endless ray."""
        beta, neg_gradient, error = self._live
        pull, edges = neg_gradient + self._linear, self.batch.starts
        earned, curvature = (
            torch.segment_reduce(-beta * each, "sum", offsets=edges, unsafe=True)
            for each in (self._linear, pull)
        )
        factor = earned / torch.maximum(curvature, 1e-3 * earned)
        grows = ((earned > 0) & (factor > 1.01))[self._owners] & self._owned_by(chosen)
        factor = factor[self._owners]
        after = factor * pull - self._linear
        grown = torch.stack([factor * beta, after, factor * error + 2.0**-52 * after.abs()])
        self._live[:] = torch.where(grows, grown, self._live)

    def damp(
        self, chosen: Integers, members: torch.Tensor, changes: torch.Tensor, before: torch.Tensor
    ) -> torch.Tensor:
        """Take back part of these moves where they clearly overshot. Return the decrease then."""
        beta, neg_gradient, _ = self._live
        # The objective is quadratic, so its slopes at both ends give all of it along the way.
        first, last = ((changes * each[members]).sum(1) for each in (before, neg_gradient))
        best = (first / (first - last)).clamp(min=0)
        share = torch.where((last < 0) & (best < _NEARLY_WHOLE), best, 1)
        shares = torch.ones_like(self.terms.counts, dtype=torch.float64)
        shares[self.listed(chosen)] = share
        torch.lerp(before, neg_gradient, shares[self._owners], out=neg_gradient)
        beta.index_add_(0, members.view(-1).clamp(min=0), ((share - 1)[:, None] * changes).view(-1))
        beta.clamp_(self.batch.low, self.batch.high)
        return share * (first - share * (first - last) / 2)

    def point(self) -> Point:
        return Point(*runtime.download(self._live))
