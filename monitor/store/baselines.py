"""What people recorded about a series: baselines, acceptances and marks."""

import uuid
from dataclasses import asdict

from monitor.records import Baseline, Mark
from monitor.store import spool
from monitor.store.database import Database


def add_baseline(database: Database, baseline: Baseline) -> None:
    spool.write(database, [("baselines", {"baseline_id": uuid.uuid4().hex, **asdict(baseline)})])


def baselines(database: Database, suite: str, pipeline: str) -> list[Baseline]:
    """Oldest first."""
    query = "SELECT * EXCLUDE (baseline_id) FROM baselines WHERE suite = ? AND pipeline = ? ORDER BY set_at"
    return [Baseline(**row) for row in database.records(query, suite, pipeline)]


def pinned(database: Database, suite: str, pipeline: str) -> Baseline | None:
    return next((baseline for baseline in reversed(baselines(database, suite, pipeline)) if baseline.run_ids), None)


def add_mark(database: Database, mark: Mark) -> None:
    spool.write(database, [("marks", {"mark_id": uuid.uuid4().hex, **asdict(mark)})])


def marks(database: Database, suite: str, pipeline: str) -> list[Mark]:
    """Oldest first."""
    query = """SELECT * EXCLUDE (mark_id) FROM marks
               WHERE coalesce(suite = ?, true) AND coalesce(pipeline = ?, true) ORDER BY marked_at"""
    return [Mark(**row) for row in database.records(query, suite, pipeline)]
