"""`init`, `schemas` and `check`."""

from pathlib import Path
from typing import Annotated

import typer

from monitor.cli import console
from monitor.cli.console import AsJson


def init(folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path(), as_json: AsJson = False) -> None:
    """Write a starter workspace."""
    from monitor.errors import shown
    from monitor.workspace.starter import write_starter

    written = write_starter(folder.resolve())
    console.say(
        {"path": folder.resolve(), "files": written},
        as_json,
        f"Wrote {len(written)} files. Point {shown(folder.resolve() / 'monitor.yaml')} at your service, "
        "then run `goldwatch check` in that folder.",
    )


def schemas(as_json: AsJson = False) -> None:
    """Write this version's JSON Schemas of the YAML files into schemas/, for your editor."""
    from monitor.errors import shown
    from monitor.workspace.editor_schemas import write_schemas
    from monitor.workspace.location import find_root

    written = write_schemas(find_root())
    hint = "To use one, begin a YAML file with: # yaml-language-server: $schema=PATH"
    console.say({"files": written}, as_json, f"Wrote {', '.join(map(shown, written))}. {hint}")


def check(
    suite: Annotated[str | None, typer.Argument(help="Check only this suite.")] = None,
    pipeline: Annotated[str | None, typer.Argument(help="Try only this pipeline.")] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Validate the files, and call nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Validate everything, try each endpoint with one case, and estimate a run's cost."""
    from monitor.reporting.terminal.checkup import checkup
    from monitor.workflows import check
    from monitor.workspace.config import Workspace

    found = console.wait_for(check.check(Workspace.load(), suite, pipeline, calls=not offline))
    console.emit(found, as_json, checkup)
    raise typer.Exit(0 if found.ok else 2)
