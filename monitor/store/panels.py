"""Scores of many runs at once, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.records import ANSWERED, CONFIDENCE, COST_PER_LABEL, LATENCY_P50, LATENCY_P95, VALID_RATE, Run, Scorer
from monitor.store.database import Database, literal, one_of


@dataclass(frozen=True, slots=True)
class Cells:
    """One entry for each scored answer, or for each label of it: `run` and `case` are positions in what was asked for."""

    run: NDArray[np.intp]
    case: NDArray[np.intp]
    repeat: NDArray[np.intp]
    columns: dict[str, NDArray[Any]]


def values(database: Database, runs: Sequence[Run], scorer: Scorer, keys: Sequence[str]) -> Cells:
    """The column `value`, for the cases with these keys."""
    wanted = one_of("run_id", [run.id for run in runs])
    column = {
        ANSWERED: "(error IS NULL)::DOUBLE",
        LATENCY_P50: "latency",
        LATENCY_P95: "latency",
        CONFIDENCE: "confidence",
        COST_PER_LABEL: "cost",
    }
    if scorer in column:
        source = f"SELECT run_id, case_id, repeat, {column[scorer]} AS value FROM answers WHERE {wanted}"
    else:
        source = f"FROM scores WHERE {wanted} AND scorer = {literal(scorer.fingerprint)}"
    return _cells(database, runs, keys, f"SELECT * FROM ({source}) WHERE value IS NOT NULL", "value")


def parts(database: Database, runs: Sequence[Run], scorer: Scorer, keys: Sequence[str]) -> Cells:
    """The columns `label`, `top` and `bottom`: what each answer adds to a pooled metric's ratios."""
    wanted = one_of("run_id", [run.id for run in runs])
    if scorer == COST_PER_LABEL:
        # One unknown cost makes the run's whole spend unknown.
        validity = " OR ".join(
            f"(scorer = {literal(fingerprint)} AND {one_of('run_id', ids)})"
            for fingerprint, ids in _by_validity(runs).items()
        )
        source = f"""
            SELECT run_id, case_id, repeat, '' AS label, coalesce(cost, 0) AS top, coalesce(value, 0) AS bottom
            FROM (FROM answers WHERE {wanted}) LEFT JOIN (FROM scores WHERE {validity or "false"})
                 USING (run_id, case_id, repeat)
            QUALIFY NOT bool_or(error IS NULL AND cost IS NULL) OVER (PARTITION BY run_id)"""
    else:
        source = f"""
            SELECT run_id, case_id, repeat, part.key AS label, part.value[1] AS top, part.value[2] AS bottom
            FROM (SELECT *, unnest(map_entries(parts::MAP(VARCHAR, DOUBLE[]))) AS part FROM scores
                  WHERE {wanted} AND scorer = {literal(scorer.fingerprint)})"""
    return _cells(database, runs, keys, source, "label", "top", "bottom")


def _by_validity(runs: Sequence[Run]) -> dict[str, list[str]]:
    ids: dict[str, list[str]] = {}
    for run in runs:
        if scorer := run.metrics.get(VALID_RATE):
            ids.setdefault(scorer.fingerprint, []).append(run.id)
    return ids


def _cells(database: Database, runs: Sequence[Run], keys: Sequence[str], source: str, *names: str) -> Cells:
    if not runs:
        nothing = np.zeros(0, dtype=np.intp)
        return Cells(nothing, nothing, nothing, dict.fromkeys(names, nothing))
    # Lists travel as one string each: DuckDB binds a Python list an item at a time, which is slow.
    query = f"""
        WITH chosen AS (
            SELECT unnest(ids) AS run_id, unnest(sets) AS gold_set, generate_subscripts(ids, 1) - 1 AS run_index,
                   unnest(counts)::INTEGER AS repeats
            FROM (SELECT string_split(?, ' ') AS ids, string_split(?, ' ') AS sets, string_split(?, ' ') AS counts)
        ), wanted AS (
            SELECT unnest(keys) AS pair_key, generate_subscripts(keys, 1) - 1 AS case_index
            FROM (SELECT string_split(?, ' ') AS keys)
        )
        SELECT run_index, case_index, repeat, {", ".join(names)}
        FROM ({source}) JOIN chosen USING (run_id) JOIN gold_cases USING (gold_set, case_id) JOIN wanted USING (pair_key)
        WHERE repeat < repeats  -- a gate that was stopped can leave part of a further repeat
    """
    lists = [
        " ".join(run.id for run in runs),
        " ".join(run.gold_set for run in runs),
        " ".join(str(run.repeats) for run in runs),
        " ".join(keys),
    ]
    with database.reading() as connection:
        found = {name: np.asarray(array) for name, array in connection.execute(query, lists).fetchnumpy().items()}
    run, case, repeat = (found.pop(name).astype(np.intp) for name in ("run_index", "case_index", "repeat"))
    return Cells(run, case, repeat, found)
