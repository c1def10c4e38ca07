"""Finds when a metric's bound went under a fixed floor. Higher must be better."""

import math
from collections.abc import Callable, Sequence
from itertools import takewhile

from monitor.stats import alarm_budget, noise
from monitor.stats.drift import REFERENCE_RUNS, RUNS_TO_RECOVER
from monitor.stats.episodes import Episode, History

_AVERAGED = 8


def under_floor(
    history: History,
    figures: Sequence[float],
    floor: float,
    upper_bound: Callable[[int, float], float],
    *,
    min_drop: float,
    armed: bool,
) -> list[Episode]:
    """`figures` are the runs' own, NaN if unknown, and `upper_bound(row, tail)` is one run's confidence bound.

    Unless `armed`, the metric must first be seen at or above the floor. It must again after an acceptance, and after
    a run whose gold set was edited: harder cases are no regression.
    """
    episodes: list[Episode] = []
    seen: list[int] = []
    current: Episode | None = None
    for row in range(len(figures) + 1):
        if row in history.edits and (row < len(figures) or current):
            seen, armed = [], False
            if current and row < len(figures) and figures[row] >= floor:
                current.closed, current.ending, current = row, "cases_corrected", None
        if row - 1 in history.accepted:
            armed = False
            if current:
                current.closed, current.ending, current = row - 1, "accepted", None
        if row == len(figures) or math.isnan(figures[row]):
            continue
        seen.append(row)
        if current:
            current.runs.append(row)
            if len(seen) >= RUNS_TO_RECOVER and all(figures[last] >= floor for last in seen[-RUNS_TO_RECOVER:]):
                del current.runs[-RUNS_TO_RECOVER:]
                current.closed, current.ending, current, seen = row, "recovered", None, seen[-RUNS_TO_RECOVER:]
        elif figures[row] >= floor:
            armed = True
        elif armed and _is_under(history, figures, seen, floor - min_drop, upper_bound):
            below = list(takewhile(lambda last: figures[last] < floor, reversed(seen[-_AVERAGED:])))[::-1]
            current = Episode("floor", seen[: -len(below)][-REFERENCE_RUNS:], below[0], row, runs=below)
            episodes.append(current)
    return episodes


def _is_under(
    history: History, figures: Sequence[float], seen: list[int], line: float, upper_bound: Callable[[int, float], float]
) -> bool:
    """By the last run's own bound, or by that of the last runs' mean once the series' noise is known."""
    level = float(history.spend[seen[-1]]) * alarm_budget.FOR_THE_FLOOR / 2
    spread = noise.measured([[figures[row] for row in seen[-_AVERAGED - noise.NOISE_RUNS : -_AVERAGED]]])
    if spread is None:
        return upper_bound(seen[-1], level) < line
    mean = sum(figures[row] for row in seen[-_AVERAGED:]) / _AVERAGED
    if mean + spread.guard(level, _AVERAGED, math.inf) < line and all(
        figures[row] < line for row in seen[-_AVERAGED // 2 :]
    ):
        return True
    return figures[seen[-1]] + spread.guard(level, 1, math.inf) < line and upper_bound(seen[-1], level) < line
