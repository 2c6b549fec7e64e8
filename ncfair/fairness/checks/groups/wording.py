"""A group check's result in sentences."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from ncfair.fairness.checks.groups.kinds import KINDS
from ncfair.fairness.counts.layout import Grouping
from ncfair.fairness.counts.panels import Panel
from ncfair.fairness.counts.rates import FAVORABLE
from ncfair.fairness.counts.tabulate import Key
from ncfair.ir.checks import GroupCheck
from ncfair.ir.types import spell
from ncfair.stats.worst_pair import Comparison, Pair
from ncfair.wording import counted, listed, number, share, some_of


def unknown_note(rows: int, grouping: Grouping) -> str:
    names = listed([f"`{term.text}`" for term in grouping.terms], "or")
    return f"Not compared: {counted(rows, 'person', 'people')} whose {names} is unknown."


@dataclass(frozen=True)
class Account:
    check: GroupCheck
    grouping: Grouping
    strata: Grouping
    limit: Fraction
    panels: Sequence[Panel]
    compared: Sequence[Panel]
    result: Comparison
    weighted: bool

    @property
    def title(self) -> str:
        rates = {panel.rate for panel in self.panels}
        subject = rates.pop().title if len(rates) == 1 else "Rates"
        if heading := KINDS[self.check.kind].title:
            subject = f"{heading}: {subject.lower()}"
        within = f", within each {self.strata.name}" if self.strata.terms else ""
        return f"{subject}, by {self.grouping.name}{within}"

    def message(self) -> str:
        result = self.result
        if result.worst is None:
            return self._obstacle()
        if result.verdict == "inconclusive" and not result.complete:
            return f"{self._obstacle()} {self._worst_pair()}"
        return self._worst_pair()

    def notes(self, unknown: int, left_out: int) -> tuple[str, ...]:
        notes = list(self._caveats()) if self.result.verdict == "pass" else []
        if self.result.verdict == "fail" and not self.result.complete:
            notes.append(self._obstacle())
        pair = self.result.decisive
        if pair and pair != self.result.worst and self.result.verdict != "pass":
            role = "fails beyond doubt" if self.result.verdict == "fail" else "could be the worst"
            notes.append(f"Another pair {role}. {self._rates(pair)}.")
        small = dict.fromkeys(
            self._who(panel, group)
            for panel in self.panels
            for group in panel.shares
            if group in panel.small
        )
        if small:
            notes.append(f"Too small, and left out of the verdict: {some_of(list(small))}.")
        compared = {panel.stratum for panel in self.compared}
        if alone := dict.fromkeys(p.stratum for p in self.panels if p.stratum not in compared):
            names = some_of([self.strata.phrase(stratum) for stratum in alone])
            notes.append(f"Without two groups large enough to compare, and left out: {names}.")
        if left_out:
            notes.append(f"In all, the least size leaves out {counted(left_out, 'row')}.")
        if unknown:
            notes.append(unknown_note(unknown, self.grouping))
        if absent := self._absent():
            notes.append(f"Nobody in these rows is {some_of(absent, 'or')}.")
        if self.weighted and self.check.confidence:
            notes.append("The rows are weighted, so the intervals are approximate.")
        return tuple(notes)

    def _caveats(self) -> Iterator[str]:
        """Ways to pass that say less than they seem to."""
        if self.limit == (0 if self.check.delta is None else 1):
            yield "Any rates are within this limit, so this check cannot fail."
        rates = {panel.rate for panel in self.compared}
        if len(rates) > 2:
            yield (
                f"Each of the {len(rates):,} outcomes is compared by itself, and small gaps can "
                "add up. Set `favorable` to compare the good outcomes together."
            )
        elif rates == {FAVORABLE} and not any(panel.top for panel in self.compared):
            yield "Nobody compared got a favorable outcome. Is `favorable` what was meant?"

    def _absent(self) -> list[str]:
        """Declared values that no row has."""
        groups = {group for panel in self.panels for group in panel.shares}
        absent = []
        for position, term in enumerate(self.grouping.terms if groups else ()):
            seen = {group[position] for group in groups}
            absent += [spell(each, term.type) for each in term.type.labels if each not in seen]
        return absent

    def _where(self, panel: Panel) -> str:
        return f" in {self.strata.phrase(panel.stratum)}" if panel.stratum else ""

    def _who(self, panel: Panel, group: Key) -> str:
        return self.grouping.phrase(group) + self._where(panel)

    def _obstacle(self) -> str:
        """Why some comparison, or every one, could not be made."""
        by = f"`{self.grouping.name}`"
        if not self.panels:
            known = listed([f"`{t.text}`" for t in self.grouping.terms + self.strata.terms])
            return f"There is nothing to compare: the audit has no rows with a known {known}."
        for panel in self.compared:
            judged = panel.judged
            if len(judged) < 2:
                only = f"only {self.grouping.phrase(*judged)}" if judged else "no group"
                enough = "enough rows" if panel.small else "rows"
                hint = " `min_group` leaves out such strata." if panel.stratum else ""
                where = self._where(panel)
                return f"There is nothing to compare by {by}{where}: {only} has {enough}.{hint}"
            if undefined := [self.grouping.phrase(g) for g, s in judged.items() if not s.total]:
                return (
                    f"The {panel.rate.phrase} is undefined for {some_of(undefined)}"
                    f"{self._where(panel)}, where {panel.rate.why_undefined(self.weighted)}."
                )
            if self.check.delta is None and not panel.top:
                return (
                    f"Nobody{self._where(panel)} got a favorable outcome, "
                    "so the impact ratio is undefined."
                )
        return f"No `{self.strata.name}` has two groups of {by} that are large enough to compare."

    def _rates(self, pair: Pair) -> str:
        panel = self.compared[pair.panel]
        judged = list(panel.judged.items())
        high, low = (
            f"{share(each.rate or 0)} for {self.grouping.phrase(group)}"
            for group, each in (judged[pair.highest], judged[pair.lowest])
        )
        return f"The {panel.rate.phrase}{self._where(panel)} is {high} and {low}"

    def _worst_pair(self) -> str:
        result, limit = self.result, self.limit
        assert result.worst is not None
        is_ratio = self.check.delta is None
        figure, worst = ("ratio", "lowest") if is_ratio else ("gap", "largest")
        opening = f"{self._rates(result.worst)}: a {figure} of {number(result.worst.value, limit)}"
        if result.pairs > 1:
            opening += f" (the {worst} of {counted(result.pairs, 'pair')})"
        bound = f"the {'minimum' if is_ratio else 'limit'} of {number(limit, limit)}"
        beyond = f"{'below' if is_ratio else 'above'} {bound}"
        within = f"{'at or above' if is_ratio else 'within'} {bound}"
        if result.low is None or result.high is None or self.check.confidence is None:
            return f"{opening}, {beyond if result.verdict == 'fail' else within}."
        if result.verdict == "fail":
            standing = f"wholly {beyond}"
        elif result.low >= limit if is_ratio else result.high <= limit:
            standing = f"wholly {within}"
        else:
            standing = f"so these rows cannot tell whether it is {within}"
        return (
            f"{opening}. With {share(self.check.confidence, self.check.confidence)} confidence the "
            f"true {worst + ' ' if result.pairs > 1 else ''}{figure} is between "
            f"{number(result.low, limit)} and {number(result.high, limit)}, {standing}."
        )
