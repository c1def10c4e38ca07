"""`cost`, `sweep`, `recommend` and `report`."""

from pathlib import Path
from typing import Annotated

import typer

from monitor.cli import console
from monitor.cli.console import AsJson, MaxCost, Suite


def cost(
    suite: Annotated[str | None, typer.Argument(help="Only this suite's.")] = None,
    pipeline: Annotated[str | None, typer.Argument(help="This pipeline's runs over time.")] = None,
    last: Annotated[
        int | None, typer.Option(min=1, help="Runs of each series. The default is 1, or 30 for one pipeline.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show cost per label, per correct label and per 1,000 prompts, with time and energy."""
    from monitor.analysis.costs import costs
    from monitor.reporting.terminal import costs as terminal
    from monitor.store import runs

    store = console.store()
    names = sorted({(run.suite, run.pipeline) for run in runs.listing(store, suite, pipeline)})
    found = costs(
        store, [run for name in names for run in runs.series(store, *name)[-(last or (30 if pipeline else 1)) :]]
    )
    console.emit({"runs": found}, as_json, lambda page, _: terminal.costs(page, found))


def sweep(
    name: Annotated[str, typer.Argument(help="A sweep in monitor.yaml.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the grid and a cost estimate.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Run every configuration on every case.")] = False,
    again: Annotated[bool, typer.Option("--again", help="Don't reuse the last week's answers.")] = False,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the configurations on this Ray cluster.")
    ] = None,
    max_cost: MaxCost = None,
    as_json: AsJson = False,
) -> None:
    """Race a grid of configurations for the cheapest that passes. Run it again to resume."""
    from monitor.reporting.terminal import costs as terminal
    from monitor.runner.budget import Budget
    from monitor.workflows import sweep, sweep_plan
    from monitor.workspace.config import Workspace

    workspace = Workspace.load()
    if dry_run:
        return console.emit(sweep_plan.plan(workspace, name), as_json, terminal.plan)
    with console.status_line() as tell:
        done = console.wait_for(
            sweep.sweep(workspace, name, Budget(max_cost), full=full, again=again, cluster=ray, tell=tell)
        )
    console.emit(done, as_json, terminal.swept)
    raise typer.Exit(4 if done.stopped else 0)


def recommend(
    suite: Suite,
    current: Annotated[str | None, typer.Option(metavar="PIPELINE", help="The pipeline in production.")] = None,
    volume: Annotated[int | None, typer.Option(min=1, help="Labels a month.")] = None,
    budget: Annotated[float | None, typer.Option(min=0, metavar="USD", help="The most that a month may cost.")] = None,
    max_latency: Annotated[float | None, typer.Option(min=0, metavar="SECONDS", help="A limit on p95 latency.")] = None,
    max_gpu_gb: Annotated[float | None, typer.Option(min=0, help="A limit on peak GPU memory.")] = None,
    max_age: Annotated[int, typer.Option(min=0, metavar="DAYS", help="An older run is stale.")] = 30,
    instances: Annotated[
        Path | None, typer.Option(metavar="FILE", help="GPU quotes. The default is instances.csv.")
    ] = None,
    measured_on: Annotated[
        str | None, typer.Option(metavar="NAME", help="The instance that the runs were made on.")
    ] = None,
    chart: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the Pareto chart, as SVG.")] = None,
    as_json: AsJson = False,
) -> None:
    """Name the cheapest pipeline or swept configuration that passes with confidence."""
    from monitor.analysis import hosting, recommendation
    from monitor.reporting import charts
    from monitor.reporting.as_json import plain
    from monitor.reporting.terminal import costs as terminal
    from monitor.workspace.config import Workspace

    workspace = Workspace.load()
    found = recommendation.recommend(
        workspace, suite, recommendation.Wishes(current, volume, budget, max_latency, max_gpu_gb, max_age)
    )
    table = instances.resolve() if instances else workspace.root / "instances.csv"
    quotes = hosting.quotes(found, table, measured_on) if instances or measured_on or table.exists() else []
    if chart:
        chart.write_text(charts.pareto(found), encoding="utf-8")
    console.emit(
        plain(found) | {"instances": quotes}, as_json, lambda page, _: terminal.recommendation(page, found, quotes)
    )
    raise typer.Exit(0 if found.choice else 1)


def report(
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The default is reports/weekly-DATE.html.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write the last seven days' cost-effectiveness report, as HTML, Markdown and JSON."""
    from monitor.analysis.weekly import week
    from monitor.errors import shown
    from monitor.reporting import weekly
    from monitor.values import now
    from monitor.workspace.config import Workspace

    workspace = Workspace.load()
    found = week(workspace, now())
    path = out.resolve() if out else weekly.default_path(workspace.root, found)
    files = weekly.write(found, path)
    lines = [f"{card.label}. {card.text}" for card in weekly.decisions(found)]
    console.say({"path": path, "files": files}, as_json, "\n".join([*lines, f"Wrote {shown(path)}."]))
