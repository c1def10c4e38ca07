"""What goes into watching one metric, and what comes out."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from monitor.stats.intervals import Floats, Ints
from monitor.stats.noise import is_ragged

Rule = Literal["recent", "baseline", "floor"]
Ending = Literal["recovered", "accepted", "cases_corrected", "scorer_changed"]


@dataclass(slots=True)
class Episode:
    """One metric's fall. Runs are row numbers: it began at `since`, and was certain at `opened`."""

    rule: Rule
    reference: list[int]
    since: int
    opened: int
    p_value: float | None = None
    closed: int | None = None
    ending: Ending | None = None
    runs: list[int] = field(default_factory=list)
    steady: list[int] = field(default_factory=list)  # while it is open, its last runs at their present level


@dataclass(frozen=True, slots=True)
class Sensitivity:
    """The smallest drop worth a page, and the wobble to assume until it can be measured. Either may be a share."""

    min_drop: float = 0.01
    wobble: float = 0.01
    relative: bool = False


@dataclass(frozen=True, slots=True)
class History:
    values: Floats  # a row for each run and a column for each case; NaN where there is no score
    units: Ints
    spend: Floats  # the chance of a false alarm that each run may take on this metric
    baselines: Mapping[int, Sequence[int]] = field(default_factory=dict)  # the pinned rows, by the row they follow
    accepted: Collection[int] = ()  # the rows after which a person accepted what was open
    edits: Mapping[int, NDArray[np.bool_]] = field(default_factory=dict)  # the gold set's cases, from a row on
    repeats: Sequence[int] = ()  # of each row, if they aren't all alike

    def checksum(self, rows: int, sensitivity: Sensitivity) -> bytes:
        """Of everything that a walk through the first so many rows reads."""
        edits = {row: asked for row, asked in self.edits.items() if row < rows}
        rest = (
            sensitivity,
            self.values.shape[1],
            is_ragged(self.values),  # levels are then worked out in another way
            sorted((row, pinned) for row, pinned in self.baselines.items() if row < rows),
            sorted(row for row in self.accepted if row < rows),
            list(edits),
            self.repeats[:rows],
        )
        found = hashlib.sha256(repr(rest).encode())
        for table in (self.values[:rows], self.units, self.spend[:rows], *edits.values()):
            found.update(np.ascontiguousarray(table).data)
        return found.digest()
