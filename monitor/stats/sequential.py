"""Whether a candidate dropped more than is allowed on this very gold set, decided by asking it again and again."""

import math

import numpy as np
from scipy import special

from monitor.stats.intervals import Floats, Interval, Ints, normal_quantile, reach
from monitor.stats.own_history import by_unit, case_means

_WOBBLE_SHOWS = 0.1  # the p-value under which a baseline's runs differ by more than their cases explain


def looks(max_repeats: int) -> list[int]:
    """The repeats, in all, at which the gate looks: 1, 2, 4 and so on."""
    return sorted({min(2**step, max_repeats) for step in range(max_repeats.bit_length() + 1)})


def boundary(tail: float, max_repeats: int) -> float:
    """One boundary for every look (Pocock, 1977): 2.13 for four looks at 5%."""
    return normal_quantile(tail / max(1, 0.75 * len(looks(max_repeats))))


def change_bounds(baseline: Floats, candidate: Floats, units: Ints, z: float, step: float) -> Interval:
    """Bounds on the candidate's expected mean minus the baseline's. A row is one asking of every case.

    The baseline needs two rows or more. `step` is how far one case's score can move.
    """
    differences = np.bincount(units, case_means(candidate) - case_means(baseline))
    noise, wobble = _variances(baseline, units)
    if len(candidate) == 1:
        variance = float((differences**2).sum())
    else:
        variance = noise / len(baseline) + _variances(candidate, units)[0] / len(candidate)
    # The candidate's repeats are made together, so they share one wobble.
    variance += wobble * (1 + 1 / len(baseline))
    unit_size = float((np.bincount(units) ** 2).sum()) / len(units)
    half = reach(variance, step * unit_size / min(len(baseline), len(candidate)), z)
    return (differences.sum() - half) / len(units), (differences.sum() + half) / len(units)


def _variances(rows: Floats, units: Ints) -> tuple[float, float]:
    """Of one row's total: from its units each alone, and from a wobble that they share, if the rows show one."""
    deviations = np.nan_to_num(by_unit(rows, units))
    degrees = len(rows) - 1
    alone = float((deviations**2).sum()) / degrees
    together = float((deviations.sum(axis=1) ** 2).sum()) / degrees
    shows = alone > 0 and special.chdtrc(degrees, degrees * together / alone) < _WOBBLE_SHOWS
    return alone, together - alone if shows else 0.0


def cases_to_settle(cases: int, value: float, bound: float, limit: float) -> int | None:
    """About how many cases would bring `bound` to the same side of `limit` as `value`. None if no number would."""
    if math.isclose(value, limit, abs_tol=1e-9) or not math.isfinite(bound):
        return None
    return max(cases + 1, math.ceil(cases * ((bound - value) / (limit - value)) ** 2))
