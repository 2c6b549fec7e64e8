"""The group checks as a table: what each measures in a group, and how it contrasts two groups."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

from ncfair.fairness.counts.rates import (
    EXCEPTED,
    FALSE_POSITIVE,
    FAVORABLE,
    PRECISION,
    TRUE_POSITIVE,
    TURNED_DOWN,
    Rate,
)
from ncfair.stats.contrasts import DIFFERENCE, ODDS_RATIO, RATIO, Contrast


class Statistic(NamedTuple):
    """A figure of a numeric system."""

    measure: str
    title: str
    phrase: str


MEAN = Statistic("mean", "Mean", "mean")
AUC = Statistic("auc", "AUC", "AUC")
CALIBRATION_ERROR = Statistic("calibration_error", "Calibration error", "calibration error")

Quantity: TypeAlias = Rate | Statistic


class GroupKind(NamedTuple):
    quantities: tuple[Quantity, ...]  # each is held to the limit by itself
    contrast: Contrast
    # The setting that says who should have been favored, where the quantities depend on that.
    merit: Literal["qualified", "auditor"] | None = None
    # Which of the paper's propositions carries the auditor's gap over to the system.
    proposition: int | None = None
    title: str = ""  # put before that of its table


KINDS = {
    "statistical_parity": GroupKind((FAVORABLE,), DIFFERENCE, proposition=3),
    "impact_ratio": GroupKind((FAVORABLE,), RATIO),
    "equal_opportunity": GroupKind((TRUE_POSITIVE,), DIFFERENCE, "qualified", 4),
    "equalized_odds": GroupKind((TRUE_POSITIVE, FALSE_POSITIVE), DIFFERENCE, "qualified"),
    "calibration": GroupKind((PRECISION,), DIFFERENCE, "qualified", 5, "Predictive parity"),
    "predictive_parity": GroupKind((PRECISION,), DIFFERENCE, "qualified", 5),
    "odds_ratio": GroupKind((FAVORABLE,), ODDS_RATIO),
    "overrides": GroupKind((TURNED_DOWN, EXCEPTED), DIFFERENCE, "auditor"),
    "mean_gap": GroupKind((MEAN,), DIFFERENCE),
    "auc_parity": GroupKind((AUC,), DIFFERENCE, "qualified"),
    "score_calibration": GroupKind((CALIBRATION_ERROR,), DIFFERENCE, "qualified"),
}
