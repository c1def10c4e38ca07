"""`/healthz` and `/metrics`."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from aiohttp import web

from monitor.analysis.references import resolve
from monitor.analysis.status import status
from monitor.analysis.summary import summarise
from monitor.analysis.watchlist import Watchlist
from monitor.errors import InputError
from monitor.reporting.prometheus import exposition
from monitor.workspace.config import Workspace


class Watched(Protocol):
    workspace: Workspace
    watchlist: Watchlist
    broken: str | None

    def problem(self) -> str | None: ...


def routes(daemon: Watched) -> list[web.RouteDef]:
    async def health(_: web.Request) -> web.Response:
        problem = daemon.problem()
        return web.json_response({"ok": problem is None, "problem": problem}, status=503 if problem else 200)

    def measured() -> bytes:
        workspace = daemon.workspace
        drifts = daemon.watchlist.drifts(workspace)
        latest = [summarise(workspace.store, resolve(workspace.store, found.last_run)) for found in drifts.values()]
        return exposition(status(workspace, drifts), latest, settings_ok=daemon.broken is None)

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(
            body=await asyncio.to_thread(measured), headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        )

    return [web.get("/healthz", health), web.get("/metrics", metrics)]


@contextmanager
def listening(daemon: Watched, host: str, port: int | None) -> Iterator[None]:
    """Serves from a thread of its own, so that it can still say so when the main loop is stuck."""
    if port is None:
        yield
        return
    app = web.Application()
    app.add_routes(routes(daemon))
    loop, runner = asyncio.new_event_loop(), web.AppRunner(app, access_log=None, shutdown_timeout=2)
    loop.run_until_complete(runner.setup())
    try:
        loop.run_until_complete(web.TCPSite(runner, host, port).start())
    except OSError as error:
        raise InputError(f"Can't listen on {host}:{port} ({error.strerror}). Choose another port.") from None
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
