import uuid

import pytest

from tests.projects import numbered, value


@pytest.fixture
def function(project):
    def define(source, **settings):
        module = f"app_{uuid.uuid4().hex}"
        project.write(f"{module}.py", source)
        project.set(
            "pipelines", "p", {"kind": "python", "function": f"{module}:answer", "retry_wait": 0.001, **settings}
        )

    project.suite(numbered(3, lang="de"))
    return define


@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_sync_and_async(project, function, keyword):
    function(f"{keyword} answer(question):\n    print('noise')\n    return question.replace('q', 'a')")
    assert value(project.run()) == 1


def test_parameters_are_filled_by_name_and_a_mapping_gives_details(project, function):
    function(
        "def answer(case, lang, k):\n"
        "    return {'answer': f'{case.id} {lang} {k}', 'contexts': ['P'], 'cost': 0.5, 'version': 'v2'}",
        vars={"k": 4},
    )
    run = project.run()
    assert (project.case()["answer"], run["cost"]["pipeline_usd"], run["version"]) == ("c0 de 4", 1.5, {"app": "v2"})


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("raise KeyError('x')", "KeyError: 'x'"),
        ("raise SystemExit(1)", "SystemExit"),
        ("return None", "returned no answer"),
        ("import time; time.sleep(60)", "no reply within"),
    ],
)
def test_a_failure_is_an_error(project, function, body, error):
    function(f"def answer(question):\n    {body}", timeout=0.2, retries=0)
    assert project.run(code=4)["errors"] == 3
    assert error in project.case()["error"]


@pytest.mark.parametrize(
    ("source", "message"),
    [("import absent_module", "absent_module"), ("def answer(question, tenant): ...", "'tenant'")],
)
def test_a_function_that_cannot_be_called_is_bad_input(project, function, source, message):
    function(source)
    assert message in project.refused("run", "s", "p")
