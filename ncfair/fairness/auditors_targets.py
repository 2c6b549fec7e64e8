"""One auditor against one of the audit's `require` checks."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import compress
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ncfair.fairness import intervals
from ncfair.fairness.auditors_answers import Feedback, Mask, Reading, partition
from ncfair.fairness.comparison import worst_pair
from ncfair.fairness.intervals import DEFAULT_CONFIDENCE, Floats, Share
from ncfair.fairness.metrics import exceeds, is_nominal, magnitudes, neighbourhood
from ncfair.fairness.neighbours import Positions
from ncfair.ir.checks import GroupCheck, IndividualCheck
from ncfair.ir.graph import Graph
from ncfair.ir.module import Audit, Term

Standing: TypeAlias = Literal["fair", "biased", "undetermined"]

UNSETTLED = "more answers will not settle it"
_NOTHING_FITS = "no outcome is as far from the benchmark as a flag says"


class Judgement(NamedTuple):
    """The gap (or ratio) is between `least` and `most` on these answers; the truth, low to high."""

    standing: Standing
    least: float | None = None
    most: float | None = None
    low: float | None = None
    high: float | None = None
    answers_needed: int | None = None
    remark: str = ""
    certified: bool = False


class _Bounds(NamedTuple):
    """For one rate in one stratum, each group's lowest and highest share."""

    lower: list[Share]
    upper: list[Share]


class GroupTarget:
    def __init__(
        self, audit: Audit, check: GroupCheck, by: Sequence[Term], feedback: Feedback
    ) -> None:
        self.check, self.by = check, " × ".join(term.text for term in by)
        self.is_ratio = check.delta is None
        self.limit = check.minimum if check.delta is None else check.delta
        self._feedback, self._allow_missing = feedback, audit.allow_missing
        people, scale = feedback.people, feedback.scale
        self._groups, self._strata = partition(people, by), partition(people, check.given)
        self._present = np.zeros((len(self._strata.names), len(self._groups.names)), bool)
        placed = (self._groups.codes >= 0) & (self._strata.codes >= 0)
        self._present[self._strata.codes[placed], self._groups.codes[placed]] = True
        self._qualified = np.ones(len(people.numbers))
        if audit.qualified and check.kind not in ("statistical_parity", "impact_ratio"):
            self._qualified = magnitudes(people.columns[audit.qualified.node], audit.qualified.type)
        self._events: list[Callable[[Floats], Mask]] = [scale.is_favorable]
        if scale.favorable is None:
            values = scale.landmarks if feedback.outcomes is None else np.unique(feedback.outcomes)
            self._events = [partial(np.equal, value) for value in values]

    def judge(self, answers: Positions, readings: Sequence[Reading]) -> Judgement:
        if not readings:
            return Judgement("undetermined", remark=_NOTHING_FITS)
        people = self._feedback.person[answers]
        each = [
            self._judge(list(self._bounds(people, reading)), len(answers)) for reading in readings
        ]
        judgement = _for_every_reading(each)
        if judgement.standing == "fair" and self._has_gaps(people):
            remark = "too many of their people lack a value that this needs"
            judgement = judgement._replace(standing="undetermined", remark=remark)
        return judgement._replace(certified=all(self._certifies(answers, x) for x in readings))

    def _has_gaps(self, people: Positions) -> bool:
        lacking = np.isnan(self._qualified[people]) | (self._strata.codes[people] < 0)
        groups = self._groups.codes[people]
        return any(
            Fraction(int(lacking[groups == group].sum()), int((groups == group).sum()))
            > self._allow_missing
            for group in np.unique(groups[lacking & (groups >= 0)])
        )

    def _bounds(self, people: Positions, reading: Reading) -> Iterator[_Bounds]:
        groups, size = self._groups.codes[people], len(self._groups.names)
        qualified, unqualified = self._qualified[people] == 1, self._qualified[people] == 0
        for stratum, present in enumerate(self._present):
            inside = (self._strata.codes[people] == stratum) & (groups >= 0)
            sizes = np.bincount(groups[inside], minlength=size)
            least = max(self.check.min_group, math.ceil(self.check.min_share * int(sizes.sum())))
            count = partial(
                _count, groups, inside, np.flatnonzero(present & (sizes >= least)), size
            )
            for event in self._events:
                happens = event(reading.candidates)
                may = (reading.possible & happens).any(axis=1)
                must = ~(reading.possible & ~happens).any(axis=1)
                if self.check.kind == "calibration":
                    # Precision is lowest when every doubt favours the unqualified alone.
                    low, high = count(must & qualified), count(may & qualified)
                    yield _Bounds(
                        _shares(low, low + count(may & unqualified)),
                        _shares(high, high + count(must & unqualified)),
                    )
                    continue
                both = self.check.kind == "equalized_odds"
                for among in (qualified, unqualified) if both else (qualified,):
                    yield _Bounds(*(_shares(count(x & among), count(among)) for x in (must, may)))

    def _judge(self, panels: Sequence[_Bounds], answers: int) -> Judgement:
        defined = [
            panel
            for panel in map(_without_undefined, panels)
            if len(panel.lower) > 1 and (not self.is_ratio or any(x.count for x in panel.upper))
        ]
        if not defined:
            return Judgement("undetermined", remark="they saw no two groups to compare")
        complete = sum(len(x.lower) for x in defined) == sum(len(x.lower) for x in panels)
        complete = complete and len(defined) == len(panels)
        pairs = sum(math.comb(len(panel.lower), 2) for panel in defined)
        alpha = float(1 - (self.check.confidence or DEFAULT_CONFIDENCE)) / pairs
        # From here on larger is worse, so a ratio is negated.
        sign = -1 if self.is_ratio else 1
        ends = [_worst(panel, alpha, self.is_ratio) for panel in defined]
        low, least, most, high = map(float, np.max(ends, axis=0))
        limit = sign * float(self.limit)
        standing: Standing = "undetermined"
        needed, remark = None, ""
        if low > limit:
            standing = "biased"
        elif not complete:
            remark = "a rate is undefined: they saw nobody to take it over"
        elif high <= limit:
            standing = "fair"
        elif math.isclose(least, limit, abs_tol=1e-12) or least <= limit < most + 1e-12:
            remark = UNSETTLED if least < most else "their figure is exactly the limit"
        else:
            # An interval narrows with the square root of the answers.
            estimate, end = (most, high) if most < limit else (least, low)
            needed = math.ceil(answers * ((end - estimate) / (limit - estimate)) ** 2)
        if self.is_ratio:
            low, least, most, high = -high, -most, -least, -low
        return Judgement(standing, least, most, low, high, needed, remark)

    def _certifies(self, answers: Positions, reading: Reading) -> bool:
        """Corollary 2. Any disagreement needs a stated M that these answers bear out."""
        benchmark = self._feedback.benchmark[answers, None]
        people = self._feedback.person[answers]
        unstated = reading.largest > 0 and self.check.lipschitz is None
        if unstated or self.check.kind in ("impact_ratio", "equalized_odds"):
            return False
        own = list(self._bounds(people, Reading(benchmark, ~np.isnan(benchmark), 0)))
        gaps = [worst_pair(panel.lower) for panel in own]
        if np.isnan(benchmark).any() or self._has_gaps(people) or not gaps or not all(gaps):
            return False
        allowed = (self.check.lipschitz or 0) * Fraction(reading.largest)
        for system, theirs in zip(own, self._bounds(people, reading), strict=True):
            for shares in zip(system.lower, *theirs, strict=True):
                rates = [share.rate for share in shares if share.rate is not None]
                if len(rates) < 3 or max(abs(rate - rates[0]) for rate in rates) > allowed:
                    return False
        return 2 * allowed < self.limit - max(gap.value for gap in gaps if gap)


def _without_undefined(panel: _Bounds) -> _Bounds:
    defined = [all(share.total for share in shares) for shares in zip(*panel, strict=True)]
    return _Bounds(*(list(compress(shares, defined)) for shares in panel))


def _count(groups: Positions, inside: Mask, chosen: Positions, size: int, mask: Mask) -> Positions:
    return np.bincount(groups[inside & mask], minlength=size)[chosen]


def _shares(counts: Positions, totals: Positions) -> list[Share]:
    return list(map(Share, counts.tolist(), totals.tolist()))


def _worst(panel: _Bounds, alpha: float, is_ratio: bool) -> list[float]:
    """Over all pairs: the interval's mild end, the mildest and worst figure, its bad end."""
    lower, upper = (intervals.score_limits(shares, alpha) for shares in panel)
    column = np.s_[:, None]
    if is_ratio:
        mild, bad = (
            intervals.ratio(upper.at(column), lower),
            intervals.ratio(lower.at(column), upper),
        )
        figures, equal = [-mild.high, -mild.value, -bad.value, -bad.low], -1.0
    else:
        mild = intervals.difference(lower.at(column), upper)
        bad = intervals.difference(upper.at(column), lower)
        figures, equal = [mild.low, mild.value, bad.value, bad.high], 0.0
    for figure in figures:
        np.fill_diagonal(figure, equal)
    return [float(np.nanmax(figure)) for figure in figures]


def _for_every_reading(each: Sequence[Judgement]) -> Judgement:
    if len(each) == 1:
        return each[0]
    standings = {judgement.standing for judgement in each}
    if any(judgement.least is None for judgement in each):
        return next(judgement for judgement in each if judgement.least is None)
    lows, highs = np.array([(x.least, x.low, x.most, x.high) for x in each]).T.reshape(2, 2, -1)
    figures = (lows[0].min(), highs[0].max(), lows[1].min(), highs[1].max())
    least, most, low, high = map(float, figures)
    if standings in ({"fair"}, {"biased"}):
        return Judgement(standings.pop(), least, most, low, high)
    remark = next((x.remark for x in each if x.remark), "")
    if {"fair", "biased"} <= standings:
        remark = UNSETTLED
    needed = None if remark else max(x.answers_needed or 0 for x in each)
    return Judgement("undetermined", least, most, low, high, needed, remark)


class IndividualTarget:
    """A largest gap has no interval, so this verdict is about the people that an auditor saw."""

    by, is_ratio = None, False

    def __init__(self, graph: Graph, check: IndividualCheck, feedback: Feedback) -> None:
        self.check, self.limit, self._feedback = check, check.delta, feedback
        seen, self._seen = np.unique(feedback.person, return_inverse=True)
        self._hood = neighbourhood(graph, check.metric, feedback.people.take(seen), feedback.kept)

    def _delta(self, answers: Positions, outcomes: Floats) -> float | None:
        values = np.full(len(self._hood.placed), np.nan)
        values[self._seen[answers]] = outcomes
        kappa, nominal = float(self.check.kappa), is_nominal(self._feedback.scale.type)
        step = self._hood.curve(values, kappa, nominal).within(kappa)
        return None if step is None else step.gap

    def judge(self, answers: Positions, readings: Sequence[Reading]) -> Judgement:
        if not readings:
            return Judgement("undetermined", remark=_NOTHING_FITS)
        if self._delta(answers, np.zeros(len(answers))) is None:
            return Judgement("undetermined", remark="no two of their people are within kappa")
        benchmark = self._delta(answers, self._feedback.benchmark[answers])
        complete = bool(self._hood.placed[self._seen[answers]].all())
        certified = complete and benchmark is not None
        for reading in readings:
            certified = certified and 2 * reading.largest < self.limit - Fraction(benchmark or 0)
        each = [self._judge(answers, reading, benchmark, complete) for reading in readings]
        return _for_every_reading(each)._replace(certified=certified)

    def _judge(
        self, answers: Positions, reading: Reading, benchmark: float | None, complete: bool
    ) -> Judgement:
        feedback, scale = self._feedback, self._feedback.scale
        exact = reading.exact if feedback.outcomes is not None or scale.levels is not None else None
        if exact is not None:
            least = most = self._delta(answers, exact) or 0.0
        else:
            # Propositions 2 and 1. The first holds among the answers that are not flags.
            calm = answers[~feedback.flags[answers]]
            least = max(
                0.0, (self._delta(calm, feedback.benchmark[calm]) or 0) - 2 * reading.nearer
            )
            most = min(scale.span, (benchmark or 0) + 2 * reading.largest)
        standing: Standing = "undetermined"
        remark = UNSETTLED if complete else "some of their people lack a value of the metric"
        if exceeds(least, self.limit, scale.type):
            standing, remark = "biased", ""
        elif complete and not exceeds(most, self.limit, scale.type):
            standing, remark = "fair", ""
        return Judgement(standing, least, most, least, most, remark=remark)
