"""`serve` and `publish`."""

from pathlib import Path
from typing import Annotated

import typer

from monitor.cli import console
from monitor.cli.console import AsJson
from monitor.errors import shown


def serve(
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The default is 8750.")] = None,
    host: Annotated[str | None, typer.Option(help="The default is 127.0.0.1. Any other needs dashboard.token.")] = None,
) -> None:
    """Serve the dashboard and its JSON API, until stopped."""
    from monitor.web import server
    from monitor.workspace.config import Workspace

    server.serve(
        Workspace.load(), host, port, lambda url: print(f"The dashboard is at {url} (Ctrl-C stops it)", flush=True)
    )


def publish(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write it.")], as_json: AsJson = False
) -> None:
    """Write the leaderboards and trends as a static site with CSV files. It holds no case or answer."""
    from monitor.web.publishing import publish
    from monitor.workspace.config import Workspace

    files = publish(Workspace.load(), folder.resolve())
    console.say({"path": files[0], "files": files}, as_json, f"Wrote {len(files)} files. Open {shown(files[0])}.")
