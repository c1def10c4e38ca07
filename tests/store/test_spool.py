import itertools
import shutil

import duckdb
import pytest

from monitor.errors import CouldNotFinish
from monitor.store import spool
from monitor.store.database import Database
from monitor.store.migrations import MIGRATIONS
from tests.projects import CHECKOUT, right, value


def row(case, answer):
    return "answers", {"run_id": "r", "case_id": case, "repeat": 0, "answer": answer}


def test_a_torn_line_is_dropped_and_loading_twice_doubles_nothing(tmp_path):
    database = Database(tmp_path)
    writer = spool.Spool(database)
    writer.append([row("a", "first"), row("b", "x'); DROP TABLE answers; --\n\0"), row("a", "second")])
    [live] = (tmp_path / "spool").iterdir()
    left_by_a_crash = live.read_bytes() + b'answers\t{"run_id": "r", "case_id": "c", "rep'
    spool.load(database)
    assert database.rows("FROM answers") == [], "a live writer's file was taken"
    writer.flush()
    live.write_bytes(left_by_a_crash)
    spool.load(database)
    assert database.rows("SELECT answer FROM answers ORDER BY case_id") == [
        ("second",),
        ("x'); DROP TABLE answers; --\n\0",),
    ]
    assert list((tmp_path / "spool").iterdir()) == []


def test_a_row_larger_than_a_batch_loads_whole_and_a_later_batch_replaces_an_earlier(tmp_path):
    database = Database(tmp_path)
    spool.write(database, [row("a", "first"), row("b", "é" * 3_000_000), row("a", "second")])
    assert database.rows("SELECT answer FROM answers ORDER BY case_id") == [("second",), ("é" * 3_000_000,)]


def test_a_load_that_fails_between_batches_keeps_its_file_and_ends_the_same(tmp_path, monkeypatch):
    database, real, calls = Database(tmp_path), spool._load_lines, itertools.count()

    def full_at_the_third(connection, lines):
        real(connection, lines)
        if next(calls) == 2:
            raise OSError("No space left on device")

    monkeypatch.setattr(spool, "_BYTES_PER_LOAD", 1)
    monkeypatch.setattr(spool, "_load_lines", full_at_the_third)
    with pytest.raises(CouldNotFinish, match="The disk is full"):
        spool.write(database, [row("a", "first"), row("b", "only"), row("a", "second"), row("c", "last")])
    assert database.rows("SELECT answer FROM answers ORDER BY case_id") == [("first",), ("only",)]
    spool.load(database)
    assert database.rows("SELECT answer FROM answers ORDER BY case_id") == [("second",), ("only",), ("last",)]


def test_a_store_with_duckdbs_own_large_row_groups_stays_whole_and_goes_on_in_small_ones(tmp_path):
    database = Database(tmp_path)
    database.rows("FROM answers")
    with duckdb.connect(database.path) as connection:
        connection.execute(
            "INSERT INTO answers (run_id, case_id, repeat, answer) SELECT 'r', range, 0, 'old' FROM range(130000)"
        )
    for start in range(125_000, 140_000, 3000):
        spool.write(database, [row(str(number), "new") for number in range(start, start + 3000)])
    ranges = (
        "SELECT answer, count(*), min(case_id::INTEGER), max(case_id::INTEGER) FROM answers GROUP BY ALL ORDER BY 3"
    )
    assert database.rows(ranges) == [("old", 125_000, 0, 124_999), ("new", 15_000, 125_000, 139_999)]
    groups = "SELECT sum(count) FROM pragma_storage_info('answers') WHERE column_name = 'repeat' AND segment_type != 'VALIDITY'"
    sizes = [size for (size,) in database.rows(f"{groups} GROUP BY row_group_id ORDER BY row_group_id")]
    assert sizes[0] == 122_880 and max(sizes[2:]) <= 2048


def test_processes_write_and_read_at_once(project, serve):
    project.http(serve(right))
    project.suite(200)
    writers = [project.spawn("run", "s", "p") for _ in range(3)]
    while any(writer.poll() is None for writer in writers):
        project("runs")
    assert [writer.communicate()[1] for writer in writers] == [""] * 3
    assert project.sql("SELECT count(*), count(DISTINCT run_id) FROM answers") == [[600, 3]]


def test_a_moved_workspace_keeps_its_history(project, tmp_path_factory, monkeypatch):
    project.suite(2)
    project.recorded(["a0", "x"])
    project.run()
    monkeypatch.chdir(shutil.copytree(project.root, tmp_path_factory.mktemp("new") / "place"))
    assert value(project.run()) == 0.5
    assert project.json("compare", "s/p~1", "s/p")["differences"] == []


def test_a_store_from_a_newer_version_is_left_alone(project):
    project("runs")
    with duckdb.connect(project.root / ".goldwatch/goldwatch.duckdb") as connection:
        connection.execute("INSERT INTO migrations VALUES ('from_the_future', NULL)")
    assert "Upgrade goldwatch" in project.refused("runs")


def test_every_table_column_and_migration_is_documented(project):
    sections = dict(part.split("\n", 1) for part in (CHECKOUT / "docs/tables.md").read_text().split("\n### ")[1:])
    columns = project.sql("SELECT table_name, column_name FROM information_schema.columns")
    assert [f"{table}.{column}" for table, column in columns if f"`{column}`" not in sections.get(table, "")] == []
    assert all(f"`{name}`" in sections["migrations"] for name in MIGRATIONS)
