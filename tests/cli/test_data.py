import csv
import json

import duckdb
import pytest

from tests.servers import fair_judge

ANSWERS = ["a0", '=HYPERLINK("x")', "-1.5", "two\nlines \x1b[2J [bold]"]


@pytest.fixture(autouse=True)
def stored(project, serve):
    project.model(serve(fair_judge))
    project.suite(4, judges={"truthfulness": "m"})
    project.recorded(ANSWERS)
    project.run()


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM answers",
        "SELECT 1; DROP TABLE answers",
        "COPY answers TO 'out.csv'",
        "FROM read_text('monitor.yaml')",
        "SELEC",
    ],
)
def test_sql_only_reads_the_store(project, query):
    project.refused("sql", query)
    assert project.sql("SELECT count(*) FROM answers") == [[4]]
    assert not (project.root / "out.csv").exists()


def test_an_answer_is_never_markup_or_an_escape_sequence(project):
    for shown in (project("sql", "SELECT answer FROM answers"), project("show", "s/p", "--cases")):
        assert "[bold]" in shown.out and "\x1b" not in shown.out


def test_csv_export_turns_formulas_into_text(project):
    project("export", "s/p", "--out", "out.csv")
    with (project.root / "out.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["answer"] for row in rows] == [ANSWERS[0], "'" + ANSWERS[1], *ANSWERS[2:]]
    assert (rows[0]["expected"], rows[0]["exact_match"], rows[0]["truthfulness_reasoning"]) == (
        "a0",
        "1.0",
        "Compared with expected.",
    )


def test_jsonl_and_parquet_keep_text_exactly(project):
    assert project.json("export", "--out", "out.jsonl")["rows"] == 4
    project("export", "--out", "out.parquet")
    assert [json.loads(line)["answer"] for line in (project.root / "out.jsonl").read_text().splitlines()] == ANSWERS
    assert [answer for (answer,) in duckdb.sql("SELECT answer FROM 'out.parquet'").fetchall()] == ANSWERS
