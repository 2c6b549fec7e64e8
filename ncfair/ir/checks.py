"""Claims and `require` checks as plain data. Fields are named as their signatures' parameters."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

from ncfair.ir.module import Check, Claim, Metric, Refusal, Surroundings, Term
from ncfair.ir.types import Kind


class Premise(NamedTuple):
    """The left side of an `implies`, joined with those it stands behind."""

    node: int
    text: str


@dataclass(frozen=True, kw_only=True)
class ConditionClaim(Claim):
    condition: Term
    premises: tuple[Premise, ...]


@dataclass(frozen=True, kw_only=True)
class IgnoresClaim(Claim):
    value: Term
    attributes: tuple[Term, ...]


@dataclass(frozen=True, kw_only=True)
class MonotoneClaim(Claim):
    """`increasing` or `decreasing`. Both terms are numbers, dates, bools or ordered categories."""

    value: Term
    attribute: Term


@dataclass(frozen=True, kw_only=True)
class NoncomparativeClaim(Claim):
    system: Term
    auditor: Term
    epsilon: Fraction


@dataclass(frozen=True, kw_only=True)
class IndividualClaim(Claim):
    value: Term
    metric: Metric
    kappa: Fraction
    delta: Fraction


@dataclass(frozen=True, kw_only=True)
class NoncomparativeCheck(Check):
    epsilon: Fraction
    allow: Fraction = Fraction(0)


@dataclass(frozen=True, kw_only=True)
class GroupCheck(Check):
    """One of the five group checks. `impact_ratio` has `minimum`; the others have `delta`."""

    delta: Fraction | None = None
    minimum: Fraction = Fraction(4, 5)
    by: tuple[Term, ...] = ()  # none: each protected attribute by itself; several: their cross
    given: tuple[Term, ...] = ()
    min_group: int = 0
    min_share: Fraction = Fraction(0)
    confidence: Fraction | None = None
    lipschitz: Fraction | None = None

    def validate(self, around: Surroundings) -> None:
        if not self.by and not around.has_protected:
            help = "declare a `protected` attribute, or give the check a `by = …`"
            raise Refusal(f"`{self.kind}` has no groups to compare", help)
        is_real = around.system is not None and around.system.type.kind is Kind.REAL
        if is_real and "favorable" not in around.settings and self.kind == "statistical_parity":
            help = "say which values are good: `favorable = 0.5..` or `above_median()`"
            raise Refusal(f"`{self.kind}` of a real outcome needs `favorable`", help)


@dataclass(frozen=True, kw_only=True)
class IndividualCheck(Check):
    metric: Metric
    kappa: Fraction
    delta: Fraction


@dataclass(frozen=True, kw_only=True)
class FlowCheck(Check):
    model: Term  # a MODEL node
    label: Term  # a bool: the model's outcome came true
    metric: Metric
    epsilon: Fraction = Fraction(1, 4)
    penalty: Fraction = Fraction(50)
    step_size: Fraction = Fraction(1, 100)
    steps: int = 200
    loss: Literal["cross_entropy", "zero_one"] = "cross_entropy"
    confidence: Fraction = Fraction(19, 20)

    def validate(self, around: Surroundings) -> None:
        if self.penalty * self.step_size >= 1:
            step = 1 / (2 * self.penalty)
            steps = -(-self.step_size * self.steps // step)
            raise Refusal(
                "these steps are unstable: `penalty` times `step_size` must be below 1",
                f"`step_size = {float(step):g}, steps = {steps}` keeps the same horizon",
                whole_call=True,
            )
