"""Two runs, case by case."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from monitor.analysis.cases import CaseResult, case_results
from monitor.analysis.differences import Difference, differences
from monitor.analysis.figures import Change, Panel, change, improvements, tag_masks
from monitor.errors import InputError, suggestion
from monitor.records import PRIVATE, Roster, Run, Scorer
from monitor.stats.intervals import units_of
from monitor.store import runs
from monitor.store.database import Database


@dataclass(frozen=True, slots=True)
class Flip:
    """A case whose score changed. With repeats, the scores are means and the answers are the clearest pair."""

    id: str
    input: str
    expected: object
    tags: tuple[str, ...]
    before: float
    after: float
    answer_before: str | None
    answer_after: str | None
    reasoning: str | None


@dataclass(frozen=True, slots=True)
class LeftOut:
    """Cases that only one run has, or has with other content; and metrics that the two scored differently."""

    only_before: int
    only_after: int
    edited: int
    metrics: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Comparison:
    """`cases` were paired. `tags`, `worse` and `better` are about one `metric`; the lists hold the largest changes."""

    before: str
    after: str
    cases: int
    left_out: LeftOut
    metrics: Mapping[str, Change]
    metric: str
    tags: Mapping[str, Change]
    worse: tuple[Flip, ...]
    better: tuple[Flip, ...]
    differences: tuple[Difference, ...]
    warnings: tuple[str, ...]
    scorers: Mapping[str, Scorer] = field(repr=False, metadata=PRIVATE)


def shared_scorers(before: Run, after: Run) -> dict[str, Scorer]:
    """For each metric, the newest scorer that scored both."""
    shared: dict[str, Scorer] = {}
    for scorer in (*after.scorers, *after.metrics.values()):
        if before.has(scorer):
            shared.setdefault(scorer.name, scorer)
    return shared


def compare(store: Database, before: Run, after: Run, metric: str | None = None, examples: int = 10) -> Comparison:
    old, new = runs.roster(store, before), runs.roster(store, after)
    paired = np.isin(new.keys, old.keys)
    if not paired.any():
        raise InputError(
            f"Runs {before.id} and {after.id} have no case in common. Compare runs of one gold set; "
            "a case whose input, expected answer or other columns were edited counts as a new one."
        )
    scorers = shared_scorers(before, after)
    if metric is not None and metric not in scorers:
        raise InputError(f'The two runs don\'t share a metric "{metric}". {suggestion(metric, scorers)}')
    metric = metric or next(iter(scorers))
    units = units_of(new.groups)
    panels = {name: Panel.load(store, [before, after], scorer, new.keys) for name, scorer in scorers.items()}
    focus = panels[metric]
    gains = np.nan_to_num(improvements(focus))
    order = np.argsort(gains, kind="stable")
    worse, better = order[gains[order] < 0], order[gains[order] > 0][::-1]
    tags = {tag: change(focus.only(mask), units) for tag, mask in tag_masks(new).items() if (mask & paired).any()}
    return Comparison(
        before=before.id,
        after=after.id,
        cases=int(paired.sum()),
        left_out=_left_out(old, new, sorted({*before.metrics, *after.metrics} - scorers.keys())),
        metrics={name: change(panel, units) for name, panel in panels.items()},
        metric=metric,
        tags=dict(sorted(tags.items(), key=lambda item: (item[1].better - item[1].worse, item[0]))),
        worse=flips(store, before, after, focus, worse[:examples].tolist()),
        better=flips(store, before, after, focus, better[:examples].tolist()),
        differences=tuple(differences(before, after)),
        warnings=tuple(
            f"Run {run.id} is incomplete. Each metric is compared only on the cases that both runs scored."
            for run in (before, after)
            if run.status != "complete"
        ),
        scorers=scorers,
    )


def flips(store: Database, before: Run, after: Run, panel: Panel, columns: Sequence[int]) -> tuple[Flip, ...]:
    """The cases in these columns of a panel whose first row is `before`, and whose last and columns are `after`'s."""
    old, new = runs.roster(store, before), runs.roster(store, after)
    old_id = dict(zip(old.keys, old.ids, strict=True))
    earlier = case_results(store, before, [old_id[new.keys[i]] for i in columns])
    later = case_results(store, after, [new.ids[i] for i in columns])
    name = panel.scorer.name

    def extreme(found: list[CaseResult], case_id: str, sign: float) -> CaseResult:
        repeats = [result for result in found if result.id == case_id]
        scored = [result for result in repeats if name in result.scores and result.scores[name].value is not None]
        return max(scored, key=lambda result: sign * (result.scores[name].value or 0), default=repeats[0])

    found = []
    for i in columns:
        was, is_now = float(panel.values[0, i]), float(panel.values[-1, i])
        first, last = extreme(earlier, old_id[new.keys[i]], was - is_now), extreme(later, new.ids[i], is_now - was)
        found.append(
            Flip(last.id, last.input, last.expected, last.tags, was, is_now, first.answer, last.answer, last.why(name))
        )
    return tuple(found)


def _left_out(old: Roster, new: Roster, metrics: Sequence[str]) -> LeftOut:
    old_keys, new_keys = set(old.keys), set(new.keys)
    gone = {case_id for case_id, key in zip(old.ids, old.keys, strict=True) if key not in new_keys}
    came = {case_id for case_id, key in zip(new.ids, new.keys, strict=True) if key not in old_keys}
    return LeftOut(len(gone - came), len(came - gone), len(gone & came), tuple(metrics))
