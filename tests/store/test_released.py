"""A store that an earlier version wrote opens whole. Never write one again: add another beside it for a later version."""

import gzip
import shutil
from pathlib import Path

import duckdb
import pytest

from monitor.store.migrations import KEYS

RELEASED = Path(__file__).parent / "released"


@pytest.fixture(params=sorted(path.name for path in RELEASED.iterdir()))
def original(project, request):
    """The workspace as that version left it, and a copy of its store that no later version touches."""
    shutil.copytree(RELEASED / request.param, project.root, dirs_exist_ok=True)
    content = gzip.decompress((project.root / "goldwatch.duckdb.gz").read_bytes())
    project.write(".goldwatch/goldwatch.duckdb", content)
    return project.root / project.write("original.duckdb", content)


def tables(path):
    with duckdb.connect(path, read_only=True) as store:
        names = [name for (name,) in store.execute("SHOW TABLES").fetchall() if name != "migrations"]
        return {name: store.sql(f"FROM {name}").to_arrow_table().to_pylist() for name in names}


def test_every_cell_of_it_is_still_there(project, original):
    project("runs")
    before, after = tables(original), tables(project.root / ".goldwatch/goldwatch.duckdb")
    assert after.keys() == KEYS.keys() and len(before["answers"]) >= 120
    for table, rows in before.items():
        kept = [{column: row[column] for column in rows[0]} for row in after[table]]
        assert sorted(map(repr, kept)) == sorted(map(repr, rows)), table


def test_its_history_is_read_and_new_runs_still_pair_with_it(project, original):
    [incident] = project.json("drift", "s", "p", code=1)["incidents"]
    assert (incident["cause"], incident["examples"][0]["answer_after"]) == ("deploy", "x")
    project("run", "plain", "p")
    compared = project.json("compare", "plain/p~1", "plain/p")
    assert (compared["cases"], compared["left_out"]["metrics"], compared["differences"]) == (40, [], [])
    assert project.json("rescore", "s", "p")["runs"] == 0, "a judge's fingerprint has changed"
    assert project.json("status")["series"] and project.json("publish", "site")["files"]


def test_this_version_has_left_one_with_rows_in_every_table(project):
    version = project("--version").out.split()[1]
    saved = RELEASED / version / "goldwatch.duckdb.gz"
    found = tables(project.root / project.write("saved.duckdb", gzip.decompress(saved.read_bytes())))
    assert {table for table, rows in found.items() if rows} == KEYS.keys()
