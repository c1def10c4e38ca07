"""Loads old logs as dated runs."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from monitor.errors import InputError, shown
from monitor.gold.moments import parse_moment
from monitor.gold.recorded import Recording, match, read_recordings
from monitor.gold.table import Source
from monitor.pipelines.recorded import replaying
from monitor.runner.budget import Budget
from monitor.runner.replay import Progress
from monitor.runner.start import Order, opened
from monitor.settings import seconds
from monitor.store import runs
from monitor.workspace.config import Workspace

_PERIODS = {"hour": "1h", "day": "1d", "week": "1w"}
_A_MONDAY = datetime(2001, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Backfilled:
    """`superseded` rows answer a case that a later row of the same period answers too."""

    runs: int
    already_loaded: int
    unmatched: int
    superseded: int
    run_ids: tuple[str, ...]
    first_unmatched: str | None


async def backfill(
    workspace: Workspace,
    order: Order,
    source: Source,
    *,
    every: str,
    time_format: str | None,
    max_cost: float | None,
    progress: Progress | None = None,
) -> Backfilled:
    """A period's run holds the cases that the log has for it: one that nobody asked that day is not an error."""
    workspace.check_name("pipelines", order.pipeline)
    length = _length(every)
    periods: dict[int, list[tuple[datetime, Recording]]] = defaultdict(list)
    for recording in read_recordings(source, dated=True):
        moment = parse_moment(recording.run_at, recording.place, time_format)
        periods[(moment - _A_MONDAY) // length].append((moment, recording))
    stored = [run for run in runs.listing(workspace.store, order.suite, order.pipeline) if run.purpose == "backfill"]
    loaded = {(run.started_at - _A_MONDAY) // length: run for run in stored}
    covered = [run.options["covers"] for run in stored if run.finished_at]
    made, unmatched, superseded, skipped = [], [], 0, 0
    async with opened(workspace, order, Budget(max_cost), answering=False) as job:
        for done, (period, rows) in enumerate(sorted(periods.items()), 1):
            rows.sort(key=lambda row: row[0])
            found, strays = match([recording for _, recording in rows], job.cases)
            unmatched += strays
            earlier = loaded.get(period)
            start = _A_MONDAY + period * length
            if any(since < (start + length).timestamp() and start.timestamp() < until for since, until in covered):
                skipped += 1
            elif found:
                superseded += sum(len(recordings) - 1 for recordings in found.values())
                pipeline = replaying({case_id: recordings[-1] for case_id, recordings in found.items()}, None)
                part = replace(
                    job,
                    order=replace(
                        order, notes={**job.order.notes, "covers": [start.timestamp(), (start + length).timestamp()]}
                    ),
                    cases=[case for case in job.cases if case.id in found],
                    replay=replace(job.replay, pipeline=pipeline),
                )
                made.append(
                    await part.finish(earlier if earlier and not part.differences(earlier) else part.begin(rows[0][0]))
                )
            if progress:
                progress(done, len(periods))
    if not made and not skipped:
        raise InputError(
            f"{shown(source.path)}: no row fits a case, by id or by input. Check the file and its columns."
        )
    return Backfilled(
        len(made),
        skipped,
        len(unmatched),
        superseded,
        tuple(run.id for run in made),
        unmatched[0].place if unmatched else None,
    )


def _length(every: str) -> timedelta:
    try:
        if (length := timedelta(seconds=seconds(_PERIODS.get(every, every)))) >= timedelta(seconds=1):
            return length
    except (ValueError, OverflowError):
        pass
    raise InputError(f'--every "{every}" is not a period. Give hour, day, week, or a duration such as 6h.')
