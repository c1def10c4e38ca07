"""How much a metric moves from run to run when nothing has changed."""

import math
from dataclasses import dataclass

import numpy as np

from monitor.stats.intervals import Floats, Ints, normal_quantile, t_quantile
from monitor.stats.own_history import by_unit, case_means

NOISE_RUNS = 90
_LEAST_DEGREES = 11
_MEMORY = 28


@dataclass(frozen=True, slots=True)
class Noise:
    """A run's standard deviation. Without `degrees` of freedom it was assumed, not measured."""

    deviation: float
    degrees: int | None = None

    def error(self, window: int, reference: float) -> float:
        """Of the difference between the means of so many runs."""
        return self.deviation * math.sqrt(1 / window + 1 / reference)

    def guard(self, level: float, window: int, reference: float) -> float:
        """The drop that noise exceeds with the chance `level`."""
        quantile = normal_quantile(level) if self.degrees is None else t_quantile(level, self.degrees)
        return quantile * self.error(window, reference)


@dataclass(frozen=True, slots=True)
class Levels:
    """Each run's mean, adjusted for which cases it lacks or has gained, and NaN for a run without scores."""

    of_runs: list[float]
    offsets: Floats  # how much easier than the run each case has been
    counts: Floats


def is_ragged(values: Floats) -> bool:
    """Whether some run has a score for only a part of the cases."""
    scored = ~np.isnan(values)
    return bool((scored.any(axis=1) != scored.all(axis=1)).any())


def run_levels(values: Floats, earlier: Levels | None = None) -> Levels:
    """`earlier` is the result for the first rows, if they were ragged already."""
    scored = ~np.isnan(values)
    offsets, counts = np.array([earlier.offsets, earlier.counts]) if earlier else np.zeros((2, values.shape[1]))
    if not is_ragged(values):
        return Levels(values.mean(axis=1).tolist(), offsets, counts)
    levels = list(earlier.of_runs) if earlier else []
    level = next((known for known in reversed(levels) if not math.isnan(known)), math.nan)
    for row, present in zip(values[len(levels) :], scored[len(levels) :], strict=True):
        known = present & (counts > 0)
        if known.any():
            level = float((row[known] - offsets[known]).mean())
        elif present.any() and math.isnan(level):
            level = float(row[present].mean())
        levels.append(level if present.any() else math.nan)
        counts[present] = np.minimum(counts[present] + 1, _MEMORY)
        offsets[present] += (row[present] - level - offsets[present]) / counts[present]
    return Levels(levels, offsets, counts)


def measured(stretches: list[list[float]]) -> Noise | None:
    """From the latest runs' levels, each against its own stretch's mean, so that a past shift adds nothing."""
    squares, degrees, room = 0.0, 0, NOISE_RUNS
    for stretch in reversed(stretches):
        if levels := stretch[-room:]:
            mean = sum(levels) / len(levels)
            squares += sum([(level - mean) ** 2 for level in levels])
            degrees += len(levels) - 1
            if (room := room - len(levels)) == 0:
                break
    return Noise(math.sqrt(squares / degrees), degrees) if degrees >= _LEAST_DEGREES else None


def assumed(reference: Floats, window: Floats, units: Ints, wobble: float) -> Noise:
    """For a young series: what its cases vary by themselves, plus a wobble that all of a run's cases might share."""
    cases = max(1, int((~np.isnan(case_means(reference))).sum()))
    if len(reference) > 1:
        deviations = by_unit(reference, units)
        counts = (~np.isnan(deviations)).sum(axis=0)
        variance = float((np.nansum(deviations**2, axis=0) / np.maximum(1, counts - 1)).sum())
    else:
        # Noise moves cases both ways, and a regression only one, so the gains tell how much noise there is.
        gains = np.bincount(units, np.nan_to_num(case_means(window) - reference[0])).clip(min=0)
        variance = float((gains**2).sum())
    return Noise(math.sqrt(variance / cases**2 + wobble**2))
