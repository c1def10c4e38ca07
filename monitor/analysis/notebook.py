"""What the analysis keeps from one command to the next, so that tonight's check costs the same after any history.

Each part is kept with a checksum of what it came from, and is used only while that holds.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, TypeVar, get_args

from monitor.analysis.figures import Panel
from monitor.gold import sidecars
from monitor.gold.cases import read_gold_set
from monitor.gold.table import Source
from monitor.records import Roster, Run, Scorer
from monitor.stats.drift import Bookmark, Watcher
from monitor.store import baselines, cache, panels
from monitor.store.database import Database
from monitor.store.upkeep import PRUNED
from monitor.values import digest

T = TypeVar("T")
# A run's id, gold set, repeats, scorers and results. The scorers' order says which one decides what is a valid answer.
_Stamp = tuple[str, str, int, tuple[Scorer, ...], int | None]


@dataclass(slots=True)
class _Pages:
    keys: Sequence[str]
    context: str
    panels: dict[Scorer, tuple[list[_Stamp], Panel]] = field(default_factory=dict)
    bookmarks: dict[Scorer, Bookmark] = field(default_factory=dict)
    stories: dict[str, Any] = field(default_factory=dict)


class Notebook:
    """One series' panels, where each walk through them had got to, and the stories of its closed incidents."""

    def __init__(self, store: Database, series: Sequence[Run], roster: Roster) -> None:
        first = series[0]
        self._store, self._name = store, first.series
        self._checksums = panels.checksums(store, series)
        people = (
            baselines.baselines(store, first.suite, first.pipeline),
            baselines.marks(store, first.suite, first.pipeline),
        )
        pruned = [run.id for run in series if run.options.get(PRUNED)]
        self._new = _Pages(roster.keys, digest(people, roster.fingerprint, pruned))
        self._old: _Pages = cache.recall(store, "series", self._name) or _Pages([], "")
        self._has_news = False
        self._only_grew = self._old.context == self._new.context

    def panel(self, chosen: Sequence[Run], scorer: Scorer) -> Panel:
        stamps = [(run.id, run.gold_set, run.repeats, run.scorers, self._checksums.get(run.id)) for run in chosen]
        usable = self._old.panels if self._old.keys == self._new.keys else {}
        old_stamps, panel = usable.get(scorer, ([], None))
        same = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(stamps, old_stamps, strict=False))))
        self._only_grew &= same == len(old_stamps) > 0
        if panel is None or stamps != old_stamps:
            fresh = Panel.load(self._store, chosen[same:], scorer, self._new.keys)
            panel = panel.rows(range(same)).above(fresh) if panel and same else fresh
            self._has_news = True
        self._new.panels[scorer] = stamps, panel
        return panel

    def walk(self, watcher: Watcher, scorer: Scorer) -> None:
        old = self._old.bookmarks.get(scorer)
        self._new.bookmarks[scorer] = new = watcher.walk_on(old)
        self._only_grew &= watcher.went_on
        self._has_news |= old is None or old.checksum != new.checksum

    def story(self, outline: str, tell: Callable[[], T]) -> T:
        """After the walks: that of a closed incident, as it was told before if nothing but new runs has happened since."""
        if self._only_grew and outline in self._old.stories:
            told: T = self._old.stories[outline]
        else:
            told, self._has_news = tell(), True
        self._new.stories[outline] = told
        return told

    def close(self) -> None:
        if self._has_news:
            cache.keep(self._store, self._new, "series", self._name)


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
