"""What the analysis keeps from one command to the next, so that tonight's check costs the same after any history.

Each part is kept with a checksum of what it came from, and is used only while that holds.
"""

import hashlib
from collections.abc import Sequence
from itertools import takewhile
from typing import get_args

from monitor.analysis.figures import Panel
from monitor.gold import sidecars
from monitor.gold.cases import read_gold_set
from monitor.gold.table import Source
from monitor.records import Roster, Run, Scorer, digest
from monitor.stats.drift import Bookmark, Watcher
from monitor.store import cache, panels
from monitor.store.database import Database

_Stamp = tuple[str, str, int, int | None]  # a run's id, gold set, repeats and results


class Notebook:
    """One series' panels, and where each walk through them had got to."""

    def __init__(self, store: Database, series: Sequence[Run], keys: Sequence[str]) -> None:
        self._store, self._keys, self._name = store, keys, series[0].series
        self._checksums = panels.checksums(store, series)
        kept = cache.recall(store, "series", self._name)
        self._old_panels: dict[Scorer, tuple[list[_Stamp], Panel]] = kept[1] if kept and kept[0] == keys else {}
        self._old_bookmarks: dict[Scorer, Bookmark] = kept[2] if kept else {}
        self._panels: dict[Scorer, tuple[list[_Stamp], Panel]] = {}
        self._bookmarks: dict[Scorer, Bookmark] = {}
        self._has_news = False

    def panel(self, chosen: Sequence[Run], scorer: Scorer) -> Panel:
        stamps = [(run.id, run.gold_set, run.repeats, self._checksums.get(run.id)) for run in chosen]
        old_stamps, panel = self._old_panels.get(scorer, ([], None))
        same = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(stamps, old_stamps, strict=False))))
        if panel is None or stamps != old_stamps:
            fresh = Panel.load(self._store, chosen[same:], scorer, self._keys)
            panel = panel.rows(range(same)).above(fresh) if panel and same else fresh
            self._has_news = True
        self._panels[scorer] = stamps, panel
        return panel

    def walk(self, watcher: Watcher, scorer: Scorer) -> None:
        old = self._old_bookmarks.get(scorer)
        self._bookmarks[scorer] = new = watcher.walk_on(old)
        self._has_news |= old is None or old.checksum != new.checksum

    def close(self) -> None:
        if self._has_news:
            cache.keep(self._store, (self._keys, self._panels, self._bookmarks), "series", self._name)


def current_roster(store: Database, source: Source) -> Roster:
    """The gold set's cases as its files are now. A quarantine ends with time alone, so then they are always read."""
    beside = (sidecars.path_of(source.path, kind) for kind in get_args(sidecars.Kind))
    files = [path for path in (source.path, source.answers, *beside) if path and path.is_file()]
    if sidecars.path_of(source.path, "quarantine") in files:
        return Roster.of(read_gold_set(source).cases)
    try:
        checksum = digest([(path.name, hashlib.sha256(path.read_bytes()).hexdigest()) for path in files])
    except OSError:
        return Roster.of(read_gold_set(source).cases)  # which says what is wrong
    name = source.model_dump_json()
    kept: tuple[str, Roster] | None = cache.recall(store, "roster", name)
    if kept is None or kept[0] != checksum:
        kept = checksum, Roster.of(read_gold_set(source).cases)
        cache.keep(store, kept, "roster", name)
    return kept[1]
