"""How well a confidence tells right answers from wrong, and from where on they can be trusted."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from monitor.stats.intervals import Floats, clopper_pearson

RISK = 0.05

_STEPS = 100
_BINS = 10
_WIDE_START = 0.2
_FOR_THE_NARROW_START = 0.2


@dataclass(frozen=True, slots=True)
class Curve:
    """For each distinct confidence, from the highest down: how many answers have at least it, and how many are right."""

    thresholds: Floats
    accepted: Floats
    right: Floats

    @classmethod
    def of(cls, confidence: Floats, correct: Floats) -> "Curve":
        values, position, counts = np.unique(-confidence, return_inverse=True, return_counts=True)
        return cls(-values, counts.cumsum().astype(float), np.bincount(position, correct).cumsum().astype(float))

    def auroc(self) -> float | None:
        """Ties count as half."""
        wrong = self.accepted - self.right
        if not self.right[-1] or not wrong[-1]:
            return None
        return float(np.trapezoid(np.r_[0, self.right], np.r_[0, wrong]) / self.right[-1] / wrong[-1])

    def certified(self, precision: float, units_a_case: float = 1) -> int | None:
        """The loosest point that keeps the precision with 95% confidence: Learn-then-Test (Angelopoulos et al., 2021).

        Points are tested from strict to loose until one fails. One sequence starts at the fewest answers that could
        certify, and another at a fifth of them all, where an early unlucky error can't stop it. They share the risk.
        """
        accepted, right = self.accepted * units_a_case, self.right * units_a_case
        p_values = np.where(right > 0, special.betainc(np.maximum(right, 1e-9), accepted - right + 1, precision), 1)
        best = None
        for share, least in ((_FOR_THE_NARROW_START, 0), (1 - _FOR_THE_NARROW_START, _WIDE_START * accepted[-1])):
            first = max(least, fewest(precision, RISK * share))
            sizes = np.linspace(first, accepted[-1], _STEPS) if first <= accepted[-1] else np.zeros(0)
            for point in np.unique(np.searchsorted(accepted, sizes)):
                if p_values[point] > RISK * share:
                    break
                best = max(best or 0, int(point))
        return best

    def labels_needed(self, precision: float) -> int | None:
        """About how many labelled answers in all would certify some point, if more were like these. None if none would."""
        rates = self.right / (self.accepted + 1)  # the best of many points flatters itself, most where it is small
        hopeful = np.flatnonzero((rates > precision) & (self.accepted >= min(30, self.accepted[-1])))
        level = RISK * _FOR_THE_NARROW_START
        for factor in 1.25 ** np.arange(1, 32):
            if any(
                clopper_pearson(rates[i], self.accepted[i] * factor, level)[0] >= precision
                for i in hopeful[:: 1 + len(hopeful) // 50]
            ):
                return math.ceil(float(self.accepted[-1] * factor))
        return None


def fewest(precision: float, risk: float) -> int:
    """How many answers, all right, it takes to show the precision."""
    return math.ceil(math.log(risk) / math.log(precision))


def calibration_error(confidence: Floats, correct: Floats) -> float | None:
    """The mean gap between confidence and accuracy, over ten bins. None unless the confidences are probabilities."""
    if confidence.min() < 0 or confidence.max() > 1:
        return None
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - correct)).sum() / len(confidence))
