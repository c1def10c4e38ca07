"""Every series' incidents, worked out again only when something that they depend on has changed."""

import threading
from typing import Any

from monitor.analysis import incidents
from monitor.analysis.incidents import Drift
from monitor.store import baselines, operations
from monitor.workspace.config import Workspace


class Watchlist:
    def __init__(self) -> None:
        self._known: dict[str, tuple[Any, Drift]] = {}
        self._lock = threading.Lock()

    def drifts(self, workspace: Workspace) -> dict[str, Drift]:
        """By "suite/pipeline", for the series whose suite and pipeline are still configured."""
        with self._lock:
            known = {}
            for name, revision in sorted(operations.revision(workspace.store).items()):
                suite, pipeline = name.split("/")
                if suite in workspace.names("suites") and pipeline in workspace.names("pipelines"):
                    settings = workspace.suite(suite).settings
                    gold = settings.gold_set.path
                    marks = len(baselines.marks(workspace.store, suite, pipeline))
                    state = revision, settings, gold.exists() and gold.stat().st_mtime_ns, marks
                    is_same = name in self._known and self._known[name][0] == state
                    known[name] = self._known[name] if is_same else (state, incidents.drift(workspace, suite, pipeline))
            self._known = known
            return {name: found for name, (_, found) in known.items()}
