"""`calibrate`, `labels`, `threshold` and `label`."""

from pathlib import Path
from typing import Annotated

import typer

from monitor.cli import console
from monitor.cli.console import AsJson, Columns, MaxCost, Pipeline, RunReference
from monitor.errors import InputError, shown


def calibrate(
    rubric: Annotated[str, typer.Argument(help="A rubric in judges/.")],
    labels: Annotated[Path | None, typer.Argument(help="Labelled answers. The default is those in the store.")] = None,
    model: Annotated[
        list[str] | None, typer.Option(help="A judge. Without one, the file's verdict column is assessed.")
    ] = None,
    column: Columns = None,
    min_kappa: Annotated[
        float, typer.Option(min=0, max=1, help="What the cheapest judge must reach, with confidence.")
    ] = 0.6,
    ask_twice: Annotated[int, typer.Option(min=0, help="How many answers to judge again, for self-consistency.")] = 20,
    picked: Annotated[
        bool, typer.Option("--picked", help="Use the stored labels on picked answers, not the random ones.")
    ] = False,
    max_cost: MaxCost = None,
    as_json: AsJson = False,
) -> None:
    """Measure judges against people's labels."""
    from monitor.reporting.as_json import plain
    from monitor.reporting.terminal import judging
    from monitor.workflows.calibration import calibrate
    from monitor.workspace.config import Workspace

    source = console.source(labels, column) if labels else None
    work = calibrate(
        Workspace.load(),
        rubric,
        source,
        model or [],
        min_kappa=min_kappa,
        asked_twice=ask_twice,
        max_cost=max_cost,
        picked=picked,
    )
    found = console.wait_for(work)
    lead = next((judge for judge in found.judges if judge.model == found.choice), found.judges[0])
    console.emit(plain(lead) | plain(found), as_json, lambda page, _: judging.calibration(page, found))
    raise typer.Exit(0 if any(judge.n for judge in found.judges) else 4)


def sample(
    run: RunReference,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The sheet to write, as CSV.")] = Path("labels.csv"),
    rubric: Annotated[str | None, typer.Option(help="The default is the run's first.")] = None,
    size: Annotated[int, typer.Option(min=1, help="How many answers.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Write a random sample of a run's answers, without the verdicts, for people to label."""
    from monitor.analysis.references import resolve
    from monitor.reporting.sheets import write_rows
    from monitor.workflows.sampling import sample
    from monitor.workspace.config import Workspace

    if out.exists():
        raise InputError(f"{out} exists already, and may hold someone's labels. Choose another name with --out.")
    workspace = Workspace.load()
    rows = sample(workspace, resolve(workspace.store, run), rubric, size)
    write_rows(out, list(dict.fromkeys(name for row in rows for name in row)), rows)
    text = (
        f"Wrote {len(rows)} answers to {out}. Fill in label from the top down, "
        f"skipping none; then: goldwatch labels import {out}"
    )
    console.say({"path": out.resolve(), "rows": len(rows)}, as_json, text)


def import_labels(
    file: Annotated[Path, typer.Argument(help="A sheet from `labels sample`, filled in.")],
    by: Annotated[str | None, typer.Option(help="Who labelled it. The default is your login name.")] = None,
    as_json: AsJson = False,
) -> None:
    """Store people's labels. `show` then gives the corrected score, and `calibrate` uses them."""
    from monitor.workflows.sampling import take_back
    from monitor.workspace.config import Workspace
    from monitor.workspace.environment import user

    stored, empty = take_back(Workspace.load(), console.source(file, None), by or user())
    console.say({"labels": stored, "empty": empty}, as_json, f"Labels stored: {stored}. Rows left empty: {empty}.")


def threshold(
    run: RunReference,
    metric: Annotated[str, typer.Option(help="The pass/fail metric that says which answers are right.")],
    precision: Annotated[float, typer.Option(help="The share of accepted answers that must be right.")],
    chart: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the accuracy-against-coverage curve, as SVG.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find the confidence threshold with the most coverage that keeps a precision on new data."""
    from monitor.analysis.references import resolve
    from monitor.analysis.threshold import threshold
    from monitor.reporting import charts
    from monitor.reporting.terminal import judging

    store = console.store()
    found = threshold(store, resolve(store, run), metric, precision)
    if chart:
        chart.write_text(charts.coverage(found), encoding="utf-8")
    console.emit(found, as_json, judging.threshold)
    raise typer.Exit(1 if found.threshold is None else 0)


def label(
    pipeline: Pipeline,
    file: Annotated[Path, typer.Argument(help="Rows with an input.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="CSV or JSONL. The default is FILE's name with .labelled.csv.")
    ] = None,
    threshold: Annotated[float | None, typer.Option(help="Set aside rows under this confidence.")] = None,
    suite: Annotated[str | None, typer.Option(help="Use this suite's extract and threshold.")] = None,
    column: Columns = None,
    max_cost: MaxCost = None,
    as_json: AsJson = False,
) -> None:
    """Label a file's rows, and set the unsure ones aside in a second file. Run it again to resume."""
    from monitor.reporting.sheets import write_rows
    from monitor.reporting.wording import money
    from monitor.workflows.labelling import label
    from monitor.workspace.config import Workspace

    workspace, path = Workspace.load(), (out or file.with_suffix(".labelled.csv")).resolve()
    if path == file.resolve():
        raise InputError("--out would replace the file that is being labelled. Choose another name.")
    pinned = workspace.suite(suite).settings.threshold if suite else None
    least = pinned.confidence if pinned and threshold is None else threshold
    with console.progress_bar(pipeline) as progress:
        done = console.wait_for(
            label(
                workspace,
                pipeline,
                console.source(file, column),
                suite=suite,
                threshold=least,
                max_cost=max_cost,
                progress=progress,
            )
        )
    aside = path.with_suffix(f".unsure{path.suffix}")
    columns = list(dict.fromkeys(name for row in (*done.sure, *done.unsure) for name in row if name != "why"))
    write_rows(path, columns, done.sure)
    write_rows(aside, [*columns, "why"], done.unsure)
    facts = {
        "path": path,
        "unsure_path": aside,
        "labelled": len(done.sure),
        "unsure": len(done.unsure),
        "asked": done.asked,
        "cost_usd": done.cost_usd,
    }
    console.say(
        facts,
        as_json,
        f"Labelled {len(done.sure):,} in {shown(path)}, and set {len(done.unsure):,} "
        f"aside in {shown(aside)}. They cost {money(done.cost_usd)} in all; {done.asked:,} were asked now.",
    )
