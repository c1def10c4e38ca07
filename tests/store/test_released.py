"""A store that version 0.1.0 wrote opens whole. Never write it again: add another beside it for a later version."""

import gzip
import json
from pathlib import Path

SAVED = Path(__file__).parent / "released" / "0.1.0"


def test_it_opens_whole_and_new_runs_still_pair_with_it(project):
    for path in SAVED.rglob("*.*"):
        project.write(path.relative_to(SAVED), path.read_bytes())
    project.write(".goldwatch/goldwatch.duckdb", gzip.decompress((SAVED / "goldwatch.duckdb.gz").read_bytes()))
    expected = json.loads((SAVED / "rows.json").read_text())
    assert {table: project.sql(f"SELECT count(*) FROM {table}")[0][0] for table in expected} == expected
    [incident] = project.json("drift", "s", "p", code=1)["incidents"]
    assert (incident["cause"], incident["examples"][0]["answer_after"]) == ("deploy", "x")
    project("run", "plain", "p")
    compared = project.json("compare", "plain/p~1", "plain/p")
    assert (compared["cases"], compared["left_out"]["metrics"], compared["differences"]) == (40, [], [])
    assert project.json("rescore", "s", "p")["runs"] == 0, "a judge's fingerprint has changed"
