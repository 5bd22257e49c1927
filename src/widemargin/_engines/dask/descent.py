"""On the client: the steps of the solver's loop, as orders to the shards."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from widemargin._engines.base import Advance, KktViolation
from widemargin._engines.dask.course import TYPICAL_SHARE, Course
from widemargin._engines.dask.offers import Offer
from widemargin._engines.dask.part import ACTIVE, DOUBTFUL, LIKENESS, Part
from widemargin._engines.dask.site import Site
from widemargin._engines.problem import Point, Problems
from widemargin._support.arrays import Floats, Integers

Result = TypeVar("Result")


class DaskDescent:
    def __init__(self, site: Site, problems: Problems, tol: Floats) -> None:
        self._site, self._courier, self._problems = site, site.courier, problems
        self._beta = problems.start.copy()
        self._courses = [
            Course(problems, number, self._beta, each, site.block_size)
            for number, each in enumerate(tol.tolist())
        ]
        self._moves: dict[int, tuple[Integers, Floats]] = {}  # that the shards have yet to see
        self._has_begun = False
        self._surely(lambda: None)

    def kkt_violation(self, chosen: Integers) -> KktViolation:
        courses = self._chosen(chosen)
        return KktViolation(
            np.array([course.offer.violation for course in courses]),
            np.array([0 if one.has_single_errors else one.offer.rounding for one in courses]),
        )

    def shrink(self, chosen: Integers) -> None:
        for course in self._chosen(chosen):
            course.consider_shrinking()

    def select(self, chosen: Integers) -> None:
        for course in self._chosen(chosen):
            course.selector.select(course.offer)

    def solve_blocks(self, chosen: Integers, tol: Floats, most_steps: Integers) -> Advance:
        courses = self._chosen(chosen)
        blocks = list(map(Course.block, courses, tol.tolist(), most_steps.tolist()))
        solutions, advance = self._site.solve(blocks, self._problems.is_rough)
        for course, block, beta in zip(courses, blocks, solutions, strict=True):
            working = course.selector.working
            if course.wants_shelf:
                extremes = course.offer.top, course.offer.bottom
                self._post(course, Part.shelve, len(course.shelves), *extremes, working)
                course.shelves.append(course.support())
                course.wants_shelf = False
            moved = beta != block.beta
            course.selector.note_block(int(moved.sum()))
            self._move(course, working[moved], beta[moved])
            self._moves[course.number] = working[moved], (beta - block.beta)[moved]
        return advance

    def update(self, chosen: Integers) -> None:
        courses = self._chosen(chosen)
        self._surely(lambda: self._update(courses))

    def recheck(self, chosen: Integers, tol: Floats) -> KktViolation:
        courses = self._chosen(chosen)
        rounding = self._surely(lambda: self._recheck(courses, tol))
        for course, each in zip(courses, tol.tolist(), strict=True):
            course.note_recheck(each)
        return KktViolation(np.array([course.offer.violation for course in courses]), rounding)

    def point(self) -> Point:
        return self._surely(self._collect)

    def _surely(self, task: Callable[[], Result]) -> Result:
        """Run a task on shards that hold this batch at its present β, whatever befalls them."""

        def attempt() -> Result:
            if self._site.X.tenant is not self:
                self._begin()
            return task()

        return self._site.X.despite_losses(attempt)

    def _begin(self) -> None:
        problems = self._problems
        known = problems.known
        if known is None or known.error is None:
            zero, error = np.zeros_like(self._beta), 2.0**-53 * np.abs(problems.linear)
            known = Point(zero, -problems.linear, error)
        self._moves.clear()
        self._site.install(self, problems, Point(self._beta, known.neg_gradient, known.error))
        if self._has_begun:
            # Some problems may have been rechecked for the last time, so these gains must be exact.
            return self._recompute(self._courses)
        sums = []
        for course in self._courses:
            before = known.beta[course.span]
            changes = course.changes_since(np.flatnonzero(before), before[before != 0])
            sums.append(course.terms(ACTIVE, *changes, single=course.is_single))
        self._courier.post_sums(sums)
        self._survey(self._courses)
        self._has_begun = True

    def _recompute(self, courses: list[Course]) -> None:
        """Make all variables active, with gains from scratch in float64."""
        for course in courses:
            self._post(course, Part.activate_all)
            self._post(course, Part.reset, ACTIVE)
            course.shelves, course.has_single_errors = [], course.is_single
        self._sum_support(courses, ACTIVE)

    def _sum_support(self, courses: list[Course], scope: int) -> None:
        """Finish the gains of a scope that has been reset."""
        self._courier.post_sums([one.terms(scope, *one.support(), single=False) for one in courses])
        for course in courses:
            self._post(course, Part.certify, scope)
        self._survey(courses)

    def _update(self, courses: list[Course]) -> None:
        sums = []
        for course in courses:
            if moves := self._moves.pop(course.number, None):
                sums.append(course.terms(ACTIVE, *moves, single=course.is_single))
            if self._site.has_neighbours and (seed := course.selector.seed()) is not None:
                sums.append(course.terms(LIKENESS, np.array([seed]), np.ones(1), single=False))
        self._courier.post_sums(sums)
        self._survey(courses)
        for course in courses:
            course.judge_precision()
        # What float32 has left in the accounts would pass for the limit of float64.
        self._recompute([one for one in courses if one.has_single_errors and not one.is_single])
        # Blocks alone would creep along an unbounded ray. This makes the growth geometric.
        stretched = []
        for course in courses:
            if course.is_cone and (factor := course.best_stretch()) > 1.01:
                course.beta *= factor
                self._post(course, Part.stretch, factor)
                stretched.append(course)
        self._survey(stretched)

    def _recheck(self, courses: list[Course], tol: Floats) -> Floats:
        self._restore(courses)
        rounding, pending = np.zeros(len(courses)), list(enumerate(courses))
        while pending:
            for place, course in pending:
                share = (
                    TYPICAL_SHARE if self._problems.is_rough and course.has_single_errors else 1.0
                )
                extremes = course.offer.top, course.offer.bottom
                self._post(course, Part.review, *extremes, tol[place], share)
            doubts, errors = np.array(self._courier.deliver()).max(axis=1).T
            rounding[[place for place, _ in pending]] = errors
            pending = [each for each, doubt in zip(pending, doubts, strict=True) if doubt]
            self._sum_support([course for _, course in pending], DOUBTFUL)
        return rounding

    def _restore(self, courses: list[Course]) -> None:
        """Bring the gains on the shelves up to date, and make all variables active."""
        sums = []
        for course in courses:
            support = course.support()
            for number, snapshot in enumerate(course.shelves):
                changes = course.changes_since(*snapshot)
                if len(changes[0]) >= len(support[0]):
                    self._post(course, Part.reset, number)
                    changes = support
                sums.append(course.terms(number, *changes, single=course.is_single))
        self._courier.post_sums(sums)
        for course in courses:
            if course.shelves:
                self._post(course, Part.activate_all)
            course.shelves = []
            self._move(course, *course.uncancelled_twins())
        self._survey(courses)

    def _collect(self) -> Point:
        neg_gradient, error = np.empty((2, len(self._beta)))
        for course in self._courses:
            self._post(course, Part.neg_gradients)
        for course, parts in zip(self._courses, self._courier.deliver(), strict=True):
            for names, neg_gradients, errors in parts:
                neg_gradient[course.span][names], error[course.span][names] = neg_gradients, errors
        return Point(self._beta, neg_gradient, error)

    def _survey(self, courses: Sequence[Course]) -> None:
        if not courses:
            return
        for course in courses:
            self._post(course, Part.offer, course.request())
        for course, offers in zip(courses, self._courier.deliver(), strict=True):
            course.hear(Offer.merged(offers))

    def _move(self, course: Course, variables: Integers, beta: Floats) -> None:
        course.move(variables, beta)
        self._post(course, Part.move, variables.astype(np.int32), beta)

    def _post(self, course: Course, method: Callable[..., object], *arguments: object) -> None:
        self._courier.post(course.number, method, *arguments)

    def _chosen(self, chosen: Integers) -> list[Course]:
        return [self._courses[number] for number in chosen.tolist()]
