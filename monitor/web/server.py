"""Starts the dashboard, alone or in the daemon."""

import contextlib
import signal
import sys
import time
from collections.abc import Callable, Iterator

from monitor.errors import GoldwatchError
from monitor.store import spool
from monitor.web.app import application
from monitor.web.guard import Guard
from monitor.web.listener import listening
from monitor.web.site import Site
from monitor.workspace.config import Workspace
from monitor.workspace.validation import VariableNotSet

_SECONDS_BETWEEN_LOOKS = 1


@contextlib.contextmanager
def serving(site: Site, host: str | None = None, port: int | None = None) -> Iterator[str]:
    """Gives its address. Where it listens and its token are read once, here."""
    settings, public_url = site.workspace.dashboard(), None
    settings = settings.model_copy(update={"host": host or settings.host, "port": port or settings.port})
    with contextlib.suppress(VariableNotSet):  # such as Slack's, which the dashboard doesn't need
        public_url = site.workspace.alerts().public_url
    with listening(application(site, Guard(settings, public_url)), settings.host, settings.port):
        yield f"http://{f'[{settings.host}]' if ':' in settings.host else settings.host}:{settings.port}/"


def serve(workspace: Workspace, host: str | None, port: int | None, tell: Callable[[str], None]) -> None:
    """Until Ctrl-C or SIGTERM. Meanwhile it works out each new run's incidents, so that no page has to wait for that."""
    workspace.schedules()
    site, seen = Site(workspace), None
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with serving(site, host, port) as address, contextlib.suppress(KeyboardInterrupt):
        tell(address)
        while True:
            with contextlib.suppress(GoldwatchError, OSError):  # the next page says what is wrong
                site.refresh()
                store = site.workspace.store
                spool.load(store)
                if (stamp := store.path.stat().st_mtime_ns) != seen:
                    seen = stamp
                    site.drifts()
            time.sleep(_SECONDS_BETWEEN_LOOKS)
