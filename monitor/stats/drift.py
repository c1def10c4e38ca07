"""Walks through one metric's runs, and finds when it fell and when it came back. Higher must be better."""

import math
import pickle
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from monitor.stats import alarm_budget, noise
from monitor.stats.alarm_budget import WINDOWS
from monitor.stats.episodes import Ending, Episode, History, Sensitivity
from monitor.stats.noise import NOISE_RUNS, Noise
from monitor.stats.own_history import case_means, drop_p, paired_drop

REFERENCE_RUNS = 28
RUNS_TO_RECOVER = 2

_LONGEST = WINDOWS[-1]
_ROUNDING = 1 - 1e-9
_BACK_WITHIN = 1.5  # standard errors of the reference
_CLEAR_OF_THE_FALL = 4.0  # standard errors above the incident's own runs
_SAME_LEVEL = 3.0  # standard errors
_MOSTLY_REWRITTEN = 0.2  # an edit that leaves less of the unharmed cases corrects nothing: it only hides the fall
_STILL_A_DROP = 0.01  # the p-value under which an incident outlives an edit of the gold set


@dataclass(slots=True)
class _State:
    """All that a walk remembers from one run to the next."""

    asked: NDArray[np.bool_]
    episodes: list[Episode] = field(default_factory=list)
    stretches: list[list[int]] = field(default_factory=lambda: [[]])  # the quiet runs, split where the level shifted
    baseline: list[int] = field(default_factory=list)
    open: Episode | None = None
    patience: int = RUNS_TO_RECOVER
    leap: int | None = None  # a run far above the rest, until the next shows whether it lasts
    corrections: list[int] = field(default_factory=list)  # the edits that ended an episode


@dataclass(frozen=True, slots=True)
class Bookmark:
    """A walk after so many `rows`, with a checksum of everything that it had read."""

    rows: int
    checksum: bytes
    levels: noise.Levels
    state: bytes


class Watcher:
    def __init__(self, history: History, sensitivity: Sensitivity) -> None:
        self.levels: list[float] = []
        self.went_on = False  # whether the walk could use its bookmark
        self.values = history.values
        self.history = history
        self._sensitivity = sensitivity
        self._state = _State(np.ones(history.values.shape[1], dtype=bool))

    @property
    def episodes(self) -> list[Episode]:
        return self._state.episodes

    def walk(self) -> list[Episode]:
        self.walk_on(None)
        return self.episodes

    def walk_on(self, earlier: Bookmark | None) -> Bookmark:
        """Each decision uses only the runs up to its own, so a walk can go on from where one over the same runs ended."""
        history, rows = self.history, len(self.values)
        if earlier and (earlier.rows > rows or earlier.checksum != history.checksum(earlier.rows, self._sensitivity)):
            earlier = None
        self.went_on = earlier is not None
        levels = noise.run_levels(history.values, earlier.levels if earlier else None)
        self.levels = levels.of_runs
        self._state = state = pickle.loads(earlier.state) if earlier else self._state
        for row in state.corrections:
            self._forget_corrected(row)
        for row in range(earlier.rows if earlier else 0, rows):
            if row in history.edits:
                self._edit(row)
            if not math.isnan(self.levels[row]):
                self._follow(state.open, row) if state.open else self._look(row)
            if row in history.accepted:
                self._accept(row)
            if row in history.baselines:
                state.baseline = [pinned for pinned in history.baselines[row] if not math.isnan(self.levels[pinned])]
        bookmark = Bookmark(rows, history.checksum(rows, self._sensitivity), levels, pickle.dumps(state))
        if rows in history.edits:  # one that no run has seen yet, and that may be undone
            self._edit(rows)
        if state.open:
            state.open.steady = self._steady(state.open.reference, state.open.runs)
        return bookmark

    def smallest_visible_drop(self) -> float | None:
        """After `walk`: the drop, in steadily passing cases, that the next run would page on about half the time."""
        reference = self._state.stretches[-1][1 - REFERENCE_RUNS :]
        if self._state.open or not reference:
            return None
        level = self.history.spend[-1] * alarm_budget.FOR_EACH_WINDOW
        last = self.values[reference[-1]]
        units = len(set(self.history.units[~np.isnan(last)]))
        if units == 0:
            return None
        flips = math.ceil(math.log(level) / -math.log(len(reference) + 1))
        guard = self._noise(reference, reference[-1:], drop_last=0).guard(level, 1, len(reference))
        fall_of_one = float(np.nanmax(np.abs(last))) if self._sensitivity.relative else 1.0
        return max(fall_of_one * flips / units, guard, self._min_drop(reference))

    def _edit(self, row: int) -> None:
        self._state.asked = self.history.edits[row]
        if self._state.open and not self._outlives(self._state.open):
            self._close(self._state.open, row, "cases_corrected", quiet=[*self._state.open.reference])
            self._state.corrections.append(row)
            self._forget_corrected(row)

    def _forget_corrected(self, row: int) -> None:
        kept = self.history.edits[row] | (np.arange(len(self.values)) >= row)[:, None]
        self.values = np.where(kept, self.values, np.nan)

    def _accept(self, row: int) -> None:
        """Today's level is the new normal, also for a metric whose fall hasn't been made sure of yet."""
        self._state.baseline, stretch = [], self._state.stretches[-1]
        if self._state.open:
            self._close(
                self._state.open, row, "accepted", quiet=self._steady(self._state.open.reference, self._state.open.runs)
            )
        elif len(stretch) > 1 and len(steady := self._steady(stretch[:-1][-REFERENCE_RUNS:], stretch)) < min(
            len(stretch), _LONGEST
        ):
            del stretch[-len(steady) :]
            self._state.stretches.append(steady)

    def _steady(self, reference: list[int], rows: list[int]) -> list[int]:
        """The last of these runs, as far back as they stand at one level."""
        steady, spread = rows[-1:], self._noise(reference, rows[-1:], drop_last=int(rows is self._state.stretches[-1]))
        for row in reversed(rows[-_LONGEST:-1]):
            if abs(self.levels[row] - self._mean(steady)) > max(
                self._min_drop(reference), _SAME_LEVEL * spread.error(1, len(steady))
            ):
                break
            steady.insert(0, row)
        return steady

    def _look(self, row: int) -> None:
        stretch, leap, self._state.leap = self._state.stretches[-1], self._state.leap, None
        if leap is not None and self.levels[row] > (self.levels[leap] + self._mean(stretch[-REFERENCE_RUNS:])) / 2:
            return self._state.stretches.append([leap, row])
        stretch.append(row)
        recent = stretch[-REFERENCE_RUNS:]
        spend = float(self.history.spend[row])
        levels = [self.levels[each] for each in recent]
        for size in WINDOWS:
            if 2 * size > len(recent):
                break
            before = sum(levels[:-size]) / (len(levels) - size)
            drop = before - sum(levels[-size:]) / size
            if abs(drop) < self._least_drop(before) * _ROUNDING:  # as most runs are: this spares them the rest
                continue
            reference, window, sign = recent[:-size], recent[-size:], 1 if drop > 0 else -1
            if (p := self._test(reference, window, spend * alarm_budget.FOR_EACH_WINDOW, sign)) is None:
                continue
            moved = self._onset(recent, sign)
            del stretch[-moved:]
            if sign > 0:
                return self._begin(Episode("recent", recent[:-moved], recent[-moved], row, p, runs=recent[-moved:]))
            if moved == 1:
                self._state.leap = row
                return None
            return self._state.stretches.append(recent[-moved:])  # an improvement is the new normal
        window = [later for later in recent[-_LONGEST:] if self._state.baseline and later > self._state.baseline[-1]]
        if (
            window
            and (p := self._test(self._state.baseline, window, spend * alarm_budget.FOR_THE_BASELINE, 1)) is not None
        ):
            del stretch[-len(window) :]
            self._begin(Episode("baseline", list(self._state.baseline), window[0], row, p, runs=window))
        return None

    def _test(self, reference: list[int], window: list[int], level: float, sign: int) -> float | None:
        """The p-value, if the move is large enough to matter, beyond the runs' noise, and shown by the cases."""
        least = self._min_drop(reference) * _ROUNDING
        if (drop := sign * (self._mean(reference) - self._mean(window))) < least:
            return None
        if drop <= self._noise(reference, window, len(window), sign).guard(level, len(window), len(reference)):
            return None
        before, after = sign * self.values[reference], sign * self.values[window]
        if (paired_drop(before, after) or 0) < least:
            return None
        p = drop_p(before, after, self.history.units)
        return p if p <= level else None

    def _noise(self, reference: list[int], window: list[int], drop_last: int, sign: int = 1) -> Noise:
        *earlier, current = self._state.stretches[-NOISE_RUNS:]
        quiet = [*earlier, current[: len(current) - drop_last]]
        found = noise.measured([[self.levels[row] for row in stretch[-NOISE_RUNS:]] for stretch in quiet])
        wobble = self._sensitivity.wobble * self._scale(reference)
        spread = found or noise.assumed(
            sign * self.values[reference], sign * self.values[window], self.history.units, wobble
        )
        if repeats := self.history.repeats:
            # A run with fewer repeats than the rest is noisier than they are.
            usual, now = (sum(1 / repeats[row] for row in rows) / len(rows) for rows in (reference, window))
            return replace(spread, deviation=spread.deviation * math.sqrt(max(1, now / usual)))
        return spread

    def _onset(self, recent: list[int], sign: int) -> int:
        """How many of the last runs the move most likely covers."""

        def strength(size: int) -> float:
            drop = sign * (self._mean(recent[:-size]) - self._mean(recent[-size:]))
            return drop / math.sqrt(1 / size + 1 / (len(recent) - size))

        return max(range(1, min(2 * _LONGEST, len(recent) - 1) + 1), key=strength)

    def _begin(self, episode: Episode) -> None:
        last = self.episodes[-1] if self.episodes else None
        relapse = last and last.ending == "recovered" and episode.since - (last.closed or 0) <= _LONGEST
        self._state.patience = min(_LONGEST, 2 * self._state.patience) if relapse else RUNS_TO_RECOVER
        self._state.open = episode
        self.episodes.append(episode)

    def _follow(self, episode: Episode, row: int) -> None:
        episode.runs.append(row)
        reference = self.values[episode.reference]
        least = self._min_drop(episode.reference)
        spread = self._noise(episode.reference, [row], drop_last=0)
        latest = [later for later in episode.runs[-_LONGEST:] if later > episode.opened]
        # A case without a score is taken to be as it has been in the incident: going missing is no recovery.
        meanwhile = np.where(self._state.asked, case_means(self.values[episode.runs]), np.nan)
        gaps = [
            paired_drop(reference, np.where(np.isnan(self.values[[later]]), meanwhile, self.values[[later]]))
            for later in latest
        ]
        for size in range(self._state.patience, len(latest) + 1):
            known = [gap for gap in gaps[-size:] if gap is not None]
            if len(known) < size:
                return
            gap, error = sum(known) / size, spread.error(size, len(episode.reference))
            depth = paired_drop(reference, self.values[episode.runs[:-size][-REFERENCE_RUNS:]]) or 0
            is_back = gap < max(least, _BACK_WITHIN * error) and max(known) < depth / 2
            if (is_back and gap + _CLEAR_OF_THE_FALL * error < depth) or (size == _LONGEST and gap < least / 2):
                self._close(episode, row, "recovered", quiet=[*episode.reference, *episode.runs[-size:]])
                del episode.runs[-size:]
                return

    def _outlives(self, episode: Episode) -> bool:
        """Whether the fall, as it began or as it is now, shows in the cases that an edit of the gold set left alone."""
        before, kept = self.values[episode.reference], self._state.asked
        windows = [
            [row for row in episode.runs if row <= episode.opened],
            self._steady(episode.reference, episode.runs),
        ]
        drops = case_means(before) - case_means(self.values[episode.runs])
        if kept[drops > 0].all() or ((drops <= 0).any() and kept[drops <= 0].mean() < _MOSTLY_REWRITTEN):
            return True
        return any(
            (paired_drop(before[:, kept], after) or 0) >= self._min_drop(episode.reference)
            and drop_p(before[:, kept], after, self.history.units[kept]) < _STILL_A_DROP
            for after in (self.values[window][:, kept] for window in windows)
        )

    def _close(self, episode: Episode, row: int, ending: Ending, quiet: list[int]) -> None:
        episode.closed, episode.ending, self._state.open = row, ending, None
        if episode.rule == "recent" and ending != "accepted":
            self._state.stretches[-1] += quiet[len(episode.reference) :]
        else:
            self._state.stretches.append(list(quiet))

    def _mean(self, rows: list[int]) -> float:
        return sum([self.levels[row] for row in rows]) / len(rows)

    def _scale(self, reference: list[int]) -> float:
        return abs(self._mean(reference)) if self._sensitivity.relative else 1.0

    def _min_drop(self, reference: list[int]) -> float:
        return self._least_drop(self._mean(reference) if self._sensitivity.relative else 1.0)

    def _least_drop(self, level: float) -> float:
        return max(1e-12, self._sensitivity.min_drop * (abs(level) if self._sensitivity.relative else 1.0))
