"""The docs' examples work, and the reference names everything."""

import re
import shlex

import pytest
import typer

from monitor.cli.main import app
from monitor.scoring.metrics.kinds import METRICS
from tests.projects import CHECKOUT
from tests.servers import fair_judge


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / page).read_text(), re.DOTALL)


def commands(group=None, path=()):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        yield from commands(command, (*path, name)) if hasattr(command, "commands") else [(*path, name)]


def test_a_first_run_works_as_written(project, serve, capsys):
    page = "docs/your-service.md"
    project.write("faq.csv", blocks(page, "csv")[0])
    project.write("monitor.yaml", blocks(page, "yaml")[0])
    service = serve(lambda call: {"data": {"answer": "They are sent on the 9th."}})
    project.write(".env", f"RAG_URL={service.url}\nJUDGE_URL={serve(fair_judge).url}\n")
    shown = [project(*shlex.split(line, comments=True)[1:]).out for line in blocks(page, "sh")[0].splitlines()]
    assert shown[0].startswith("READY") and shown[-1].startswith("NO OPEN INCIDENT")
    exec(blocks("docs/commands.md", "python")[0])
    assert capsys.readouterr().out.startswith("0.5 ")


def test_the_example_query_runs(project):
    project.suite(1)
    project.recorded(["a0"])
    project.run()
    assert ["p", "exact_match", 1, 1] in project.sql(blocks("docs/tables.md", "sql")[0])


def test_every_command_has_help_and_is_listed(project):
    listed = (CHECKOUT / "docs/commands.md").read_text()
    assert [
        path for path in commands() if f"`{' '.join(path)}" not in listed or "Usage" not in project(*path, "--help").out
    ] == []


def test_every_metric_is_described():
    page = (CHECKOUT / "docs/metrics-and-judges.md").read_text()
    assert [name for name in METRICS if f"`{name}`" not in page and f"```{name}" not in page] == []


@pytest.mark.parametrize(
    "page", ["README.md", *(f"docs/{path.name}" for path in sorted((CHECKOUT / "docs").glob("*.md")))]
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (CHECKOUT / page).read_text()):
        path = (CHECKOUT / page).parent / target if target else CHECKOUT / page
        assert path.exists(), target
        assert not anchor or re.search(
            rf"^#+ {anchor.replace('-', '[ -]')}$", path.read_text(), re.IGNORECASE | re.MULTILINE
        ), anchor
