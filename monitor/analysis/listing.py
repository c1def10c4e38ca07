"""The list of runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from monitor.records import Purpose, Run, Status
from monitor.store import results, runs
from monitor.store.database import Database


@dataclass(frozen=True, slots=True)
class Listed:
    run_id: str
    suite: str
    pipeline: str
    purpose: Purpose
    in_series: bool
    status: Status
    started_at: datetime
    finished_at: datetime | None
    cases: int
    errors: int
    pipeline_usd: float | None
    configuration: str | None  # in a sweep
    stopped: str | None  # why a sweep didn't finish it


@dataclass(frozen=True, slots=True)
class Listing:
    runs: tuple[Listed, ...]
    total: int


def list_runs(store: Database, suite: str | None, pipeline: str | None, limit: int | None) -> Listing:
    if suite and pipeline is None:
        suite, _, named = suite.partition("/")
        pipeline = named or None
    found = runs.listing(store, suite, pipeline)
    return Listing(listed(store, found[::-1][:limit]), len(found))


def listed(store: Database, chosen: Sequence[Run]) -> tuple[Listed, ...]:
    tallies = results.tallies(store, chosen)
    return tuple(
        Listed(
            run.id,
            run.suite,
            run.pipeline,
            run.purpose,
            run.in_series,
            run.status,
            run.started_at,
            run.finished_at,
            run.cases,
            tallies[run.id].errors,
            tallies[run.id].pipeline_usd,
            run.options.get("configuration"),
            next(iter(run.options.get("stopped") or ()), None),
        )
        for run in chosen
    )
