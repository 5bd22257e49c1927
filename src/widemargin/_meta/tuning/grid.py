"""Searching every cell of a grid: a path along C for each kernel and epsilon."""

from itertools import product

from widemargin._meta.tuning.settings import Axes, Family, Setting
from widemargin._meta.tuning.spread import SpreadTrials
from widemargin._meta.tuning.trials import OutOfTime, Trials
from widemargin._support.workers import Checkpoint, side_by_side


def search_grid(trials: Trials, grids: list[tuple[Family, Axes]], threads: int) -> bool:
    """Return whether there was time for all of it."""
    paths = [
        [Setting(family, C, gamma, epsilon) for C in sorted(axes.Cs or ())]
        for family, axes in grids
        for gamma, epsilon in product(axes.gammas or (), axes.epsilons or ())
    ]
    # Narrow kernels are the slowest, so they go first and the threads finish together.
    paths.sort(key=lambda path: path[0].complexity[2], reverse=True)
    trials.board.expected = sum(map(len, paths))
    if isinstance(trials, SpreadTrials):
        return trials.run_all(paths)
    # The slowest path can cost more than all the others, so the folds of the first are shared out.
    lanes, shared = trials.lanes(threads), threads - 1
    tasks = [*product(paths[:shared], lanes), *product(paths[shared:], [trials])]

    def walk(number: int, threads: int, checkpoint: Checkpoint) -> bool:
        path, lane = tasks[number]
        try:
            for _ in lane.run(path, None, threads=threads, checkpoint=checkpoint):
                checkpoint()
        except OutOfTime:
            return False
        return True

    return all(side_by_side(walk, len(tasks), threads))
