import shutil

import pytest

from tests.projects import Project, value
from tests.servers import material, openai_reply, verdict


def test_a_backup_restores(project, service):
    project.suite(5)
    run = project.run()
    project("backup", "saved/copy.duckdb")
    assert "exists already" in project.refused("backup", "saved/copy.duckdb")
    shutil.rmtree(project.root / ".goldwatch")
    project.write(".goldwatch/goldwatch.duckdb", (project.root / "saved/copy.duckdb").read_bytes())
    assert project.json("show", "s/p") == run


def moved_to(project, name, monkeypatch):
    moved = Project(project.root / name)
    moved.suite(2)
    moved.recorded(["a0", "no"])
    monkeypatch.chdir(moved.root)
    return moved


@pytest.mark.parametrize("name", ["it's a folder", "100% #é[1]*", "md:x.csv"])
def test_a_store_works_in_a_folder_with_an_odd_name(project, monkeypatch, name):
    moved = moved_to(project, name, monkeypatch)
    assert value(moved.run()) == 0.5
    moved("backup", "copy.duckdb")
    assert moved.json("export", "s/p", "--out", "out.parquet")["rows"] == 2


@pytest.mark.parametrize("name", ["why?", "a\\b"])
def test_a_folder_that_duckdb_would_misread_is_named(project, monkeypatch, name):
    told = f"{name}: DuckDB can't write below a folder with"
    assert told in project.refused("backup", f"{name}/copy.duckdb")
    assert told in moved_to(project, name, monkeypatch).refused("run", "s", "p")


def test_prune_removes_old_text_from_the_file_and_keeps_scores(project, service, serve):
    project.model(serve(lambda call: openai_reply(verdict(True, f"It says {material(call)['answer']}"))))
    project.suite(2, judges={"truthfulness": "m"})
    for word in ("pinned", "confidential", "recent"):
        service.extra = lambda number, word=word: {"a": f"{word} text"} if number else {}
        project.run()
        if word == "pinned":
            project("baseline", "set", "s", "p")
        if word == "confidential":
            project.change(
                "UPDATE runs SET started_at = started_at - INTERVAL 100 DAY; UPDATE verdicts SET judged_at = '2000-01-01'"
            )
    assert [project.json("prune", "--older-than", "90d")["runs"] for _ in range(2)] == [1, 0]
    assert [project.case("c1", f"s/p~{back}")["answer"] for back in range(3)] == ["recent text", None, "pinned text"]
    assert b"confidential" not in (project.root / ".goldwatch/goldwatch.duckdb").read_bytes()
    project.suite(2, metrics=["token_f1"])
    assert project.json("rescore", "s", "p")["runs"] == 2
    assert value(project.json("show", "s/p~1")) == 0.5
