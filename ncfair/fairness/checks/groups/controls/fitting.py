"""One quantity's regression on the controls, as each group's adjusted figure."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ncfair.fairness.checks.groups.controls.columns import Controls
from ncfair.fairness.checks.groups.question import Question
from ncfair.stats.adjustment import Fit, adjusted_rates, least_squares, logistic
from ncfair.stats.contrasts import ODDS_RATIO
from ncfair.stats.design import Design
from ncfair.stats.gaps import Gaps
from ncfair.stats.intervals import Floats
from ncfair.stats.means import Spread, standardized
from ncfair.wording import counted, share, some_of

# Among more levels than this, some are of one outcome by chance alone.
_FEW_LEVELS, _CHANCE, _MOST_SETTLED = 20, 0.01, 0.5
_RARE = 0.01  # of the people, who then cannot hide a gap
_PERFECT = 1e-12


class Sample(NamedTuple):
    values: Floats
    weights: Floats
    people: Floats

    def take(self, rows: Any) -> Sample:
        return Sample(*(each[rows] for each in self))


@dataclass(frozen=True)
class Adjustment:
    controls: Controls
    sample: Sample
    fit: Fit
    raw: Spread
    figures: Floats  # on the scale of the values
    gaps: Gaps
    doubts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def is_determined(self) -> bool:
        """Whether the factors leave anything of each group to estimate."""
        return bool(self.fit.is_kept[len(self.fit.is_kept) - len(self.figures) + 1 :].all())


def _by_group(design: Design, sample: Sample) -> Spread:
    return Spread.by_cell(design.codes[-1], design.levels[-1], *sample)


def _coefficients(fit: Fit) -> tuple[Floats, Floats]:
    gradients = fit.group_gradients
    return fit.coefficients @ gradients, fit.covariance(gradients)


def adjust_mean(question: Question, controls: Controls, sample: Sample) -> Adjustment:
    design, raw = controls.design, _by_group(controls.design, sample)
    everyone = raw.total()
    centred = sample._replace(values=sample.values - everyone.mean)
    fit = least_squares(design, *centred)
    residuals = centred.values - design.predict(fit.coefficients)
    is_exact = (sample.weights * sample.people) @ residuals**2 <= _PERFECT * everyone.squares
    effects, covariance = _coefficients(fit)
    if is_exact:  # as under a fixed pay scale, where what is left is rounding
        effects = effects * (effects**2 * everyone.mass > _PERFECT * everyone.squares)
    gaps = Gaps.of(effects, covariance, max(fit.freedom, 1))
    if question.check.scale == "standardized":
        gaps = standardized(gaps, raw)
    figures = everyone.mean + effects - raw.mass @ effects / everyone.mass
    doubts = []
    if fit.freedom <= 0:
        doubts.append(
            "There are no more people than coefficients, so the controls explain anything."
        )
    elif is_exact and everyone.squares and _has_no_grades(controls, fit, everyone):
        system = question.layout.audit.system.text
        doubts.append(
            f"The controls give `{system}` exactly, so they can leave no gap. Is one of them "
            f"worked out from `{system}`?"
        )
    return Adjustment(controls, sample, fit, raw, figures, gaps, tuple(doubts))


def _has_no_grades(controls: Controls, fit: Fit, everyone: Spread) -> bool:
    """A pay scale has grades. Numbers alone that give pay exactly are likelier to be its parts."""
    factors = range(len(controls.nominals))
    widest = max(np.ptp(controls.design.effects(fit.coefficients, at)) for at in factors)
    return bool(widest**2 * everyone.mass <= _PERFECT * everyone.squares)


def adjust_rate(question: Question, controls: Controls, sample: Sample) -> Adjustment:
    raw, masses = _by_group(controls.design, sample), sample.weights * sample.people
    free, doubts, notes = _unsettled_rows(controls, sample)
    design, part = controls.design, sample
    if not free.all():
        design, part = design.take(free), sample.take(free)
    fit = logistic(design, *part, robust=question.layout.audit.weight is not None)
    sums, covariance = adjusted_rates(fit, part.weights * part.people)
    rates = (sums + masses[~free] @ sample.values[~free]) / masses.sum()
    # A group of one outcome has no error by the delta method. The rule of three gives it one.
    is_pure = np.isin(raw.mean, (0, 1))
    covariance = covariance / masses.sum() ** 2 + np.diag(
        is_pure * (1.5 / (raw.effective + 1)) ** 2
    )
    contrast, rates = question.contrast, rates.clip(0, 1)
    with np.errstate(invalid="ignore", over="ignore"):
        slopes = contrast.slopes(rates)
        gaps = Gaps.of(contrast.scaled(rates), covariance * np.outer(slopes, slopes))
    if contrast == ODDS_RATIO:
        gaps = Gaps.of(*_coefficients(fit))
    found = Adjustment(controls, sample, fit, raw, rates, gaps, tuple(doubts), tuple(notes))
    if fit.last_step is None:
        return found
    return replace(
        found, doubts=(*doubts, _no_convergence(question, controls, fit, bool(is_pure.any())))
    )


def _unsettled_rows(controls: Controls, sample: Sample) -> tuple[Any, list[str], list[str]]:
    """All but the rows of levels with one outcome, whose coefficients would be infinite."""
    design, masses = controls.design, sample.weights * sample.people
    free, hits = np.ones(design.size, bool), masses * sample.values
    rate = hits.sum() / masses.sum()
    doubts: dict[str, str] = {}
    notes: dict[str, str] = {}
    is_changing = True
    while is_changing:
        is_changing = False
        for nominal, codes in zip(controls.nominals, design.codes, strict=False):
            if nominal.factor is None:
                continue
            count, name = len(nominal.names), nominal.factor.text
            good, bad = (np.bincount(codes, x * free, count) > 0 for x in (hits, masses - hits))
            if not (pure := good != bad).any():
                continue
            people = np.bincount(codes, sample.people * free, count)
            chances = np.where(good, rate, 1 - rate) ** people
            sentence = (
                f"Everyone has the same outcome where `{name}` is "
                f"{some_of([nominal.names[at] for at in np.flatnonzero(pure)], 'or')}, so those "
                f"{counted(int(people[pure].sum()), 'person', 'people')} say nothing of the gap"
            )
            is_common = count <= _FEW_LEVELS and people[pure].sum() >= _RARE * people.sum()
            if is_common or chances[pure].min() * count < _CHANCE:
                doubts.setdefault(
                    name,
                    (
                        f"{sentence} (separation). Merge such values with others, or leave the "
                        "factor out."
                    ),
                )
            else:
                notes.setdefault(name, f"{sentence}.")
            left = free & ~pure.take(codes)
            if not left.any():
                return (
                    free,
                    [f"`{name}` settles everyone's outcome (separation), so it can leave no gap."],
                    [],
                )
            free, is_changing = left, True
    if (settled := masses[~free].sum() / masses.sum()) > _MOST_SETTLED and not doubts:
        names = some_of([f"`{name}`" for name in notes])
        doubts[names] = (
            f"The outcome of {share(settled)} of the people is settled by {names} (separation)."
        )
    return free, list(doubts.values()), list(notes.values())


def _no_convergence(question: Question, controls: Controls, fit: Fit, has_pure_group: bool) -> str:
    if has_pure_group:
        name = question.grouping.name
        return (
            f"In a group of `{name}` everyone has the same outcome (separation), so the fit does "
            "not converge."
        )
    assert fit.last_step is not None
    fitted = replace(controls, design=fit.design)
    moves = {x.text: float(np.ptp(steps)) for x, steps in fitted.contributions(fit.last_step)}
    names = [f"`{name}`" for name, move in moves.items() if move >= max(moves.values()) / 4]
    return (
        f"The fit does not converge: the outcome follows from {some_of(names)} for some or all "
        "of the people (separation), which can hide any gap."
    )
