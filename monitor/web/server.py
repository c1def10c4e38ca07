"""Starts the dashboard, alone or in the daemon."""

import contextlib
import signal
import time
from collections.abc import Callable, Iterator

from monitor.errors import GoldwatchError
from monitor.store import spool
from monitor.web.app import application
from monitor.web.listener import listening
from monitor.web.site import Site
from monitor.workspace.config import Workspace

_SECONDS_BETWEEN_LOOKS = 0.25


@contextlib.contextmanager
def serving(site: Site, port: int | None = None) -> Iterator[str]:
    """Gives its address."""
    port = port or site.workspace.dashboard().port
    with listening(application(site), site.host, port):
        yield f"http://{f'[{site.host}]' if ':' in site.host else site.host}:{port}/"


def serve(workspace: Workspace, host: str | None, port: int | None, tell: Callable[[str], None]) -> None:
    """Until Ctrl-C or SIGTERM. Meanwhile it works out each new run's incidents, so that no page has to wait for that."""
    site, seen, signals = Site(workspace, host=host), None, []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: signals.append(received))  # an exception would land inside a query

    def look() -> None:
        nonlocal seen
        with contextlib.suppress(GoldwatchError, OSError):  # the next page says what is wrong
            site.refresh()
            store = site.workspace.store
            spool.load(store)
            if (stamp := store.path.stat().st_mtime_ns) != seen:
                seen = stamp
                site.drifts()

    with serving(site, port) as address:
        look()
        tell(address)
        while not signals:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            look()
