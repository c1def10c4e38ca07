import shutil

from tests.projects import value
from tests.servers import material, openai_reply, verdict


def test_a_backup_restores(project, service):
    project.suite(5)
    run = project.run()
    project("backup", "saved/copy.duckdb")
    assert "exists already" in project.refused("backup", "saved/copy.duckdb")
    shutil.rmtree(project.root / ".goldwatch")
    project.write(".goldwatch/goldwatch.duckdb", (project.root / "saved/copy.duckdb").read_bytes())
    assert project.json("show", "s/p") == run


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
