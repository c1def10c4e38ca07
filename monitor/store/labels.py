"""People's labels on stored answers, and what calibrating a judge found."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

from monitor.store import spool
from monitor.store.database import Database


@dataclass(frozen=True, slots=True)
class Label:
    """It is stored when it is drawn, before it has a `label`, so that only a random sample can correct a score."""

    run_id: str
    rubric: str
    case_id: str
    is_random: bool
    label: str | None = None
    value: float | None = None
    labelled_by: str | None = None
    labelled_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Calibrated:
    judge: str
    version: str
    calibrated_at: datetime
    n: int
    agreement: float
    kappa: float | None


@dataclass(frozen=True, slots=True)
class Produced:
    """What `goldwatch label` got for one row. `job` is a fingerprint of the pipeline."""

    job: str
    case_hash: str
    label: str | None
    confidence: float | None
    cost: float | None
    for_review: bool
    error: str | None


def produced(database: Database, job: str) -> dict[str, Produced]:
    return {row["case_hash"]: Produced(**row) for row in database.records("FROM produced WHERE job = ?", job)}


def save(database: Database, records: Sequence[Label | Calibrated]) -> None:
    spool.write(
        database, [("labels" if isinstance(record, Label) else "calibrations", asdict(record)) for record in records]
    )


def labels(database: Database, rubric: str | None = None, run_id: str | None = None) -> list[Label]:
    query = "FROM labels WHERE coalesce(rubric = ?, true) AND coalesce(run_id = ?, true) ORDER BY run_id, case_id"
    return [Label(**row) for row in database.records(query, rubric, run_id)]


def calibrations(database: Database) -> dict[tuple[str, str], Calibrated]:
    """By the judge's fingerprint and its served version."""
    return {(row["judge"], row["version"]): Calibrated(**row) for row in database.records("FROM calibrations")}
