"""A baseline: from the store, or from a file that can be committed because it holds scores and hashes only."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from monitor.analysis.figures import Panel
from monitor.errors import InputError, shown
from monitor.gold.text import read_text
from monitor.records import OPERATIONAL, Roster, Run, Scorer, Verdict
from monitor.stats.pooled import Parts
from monitor.store import runs
from monitor.store.database import Database, in_one_read
from monitor.store.verdicts import verdicts_behind
from monitor.values import now

FORMAT = 1


@dataclass(frozen=True, slots=True)
class Reference:
    """What a candidate is held against. Its panels have a column for each of `keys`, and a row for each asking."""

    name: str
    dated: datetime
    keys: Sequence[str]
    panels: Mapping[Scorer, Panel]
    runs: Sequence[Run] = ()  # none, if it came from a file
    verdicts: Sequence[Verdict] = ()

    def panel(self, scorer: Scorer, keys: Sequence[str]) -> Panel:
        """With the columns of `keys`."""
        own, column_of = self.panels[scorer], {key: column for column, key in enumerate(keys)}
        moved = np.array([column_of.get(key, -1) for key in self.keys], dtype=np.intp)
        values = np.full((len(own.values), len(keys)), np.nan)
        values[:, moved[moved >= 0]] = own.values[:, moved >= 0]
        parts = replace(own.parts, case=moved[own.parts.case]).where(moved[own.parts.case] >= 0) if own.parts else None
        return Panel(scorer, values, parts)


@in_one_read
def from_store(store: Database, name: str, chosen: Sequence[Run]) -> Reference:
    """Under each scorer that scored all the runs."""
    keys = Roster.union([runs.roster(store, run) for run in reversed(chosen)]).keys
    scorers = [scorer for scorer in (*chosen[-1].scorers, *OPERATIONAL) if all(run.has(scorer) for run in chosen)]
    panels = {scorer: Panel.load(store, chosen, scorer, keys, by_repeat=True) for scorer in scorers}
    return Reference(name, chosen[-1].started_at, keys, panels, chosen)


def default_path(root: Path, suite: str, pipeline: str) -> Path:
    return root / "baselines" / f"{suite}.{pipeline}.json"


def export(store: Database, reference: Reference, path: Path) -> None:
    last = reference.runs[-1]
    content = {
        "format": FORMAT,
        "suite": last.suite,
        "pipeline": last.pipeline,
        "exported_at": now().isoformat(timespec="seconds"),
        "last_run_at": last.started_at.isoformat(timespec="seconds"),
        "runs": [
            {"id": run.id, "fingerprints": run.fingerprints, "git_commit": run.git_commit} for run in reference.runs
        ],
        "cases": reference.keys,
        "metrics": [_written(panel) for panel in reference.panels.values()],
        "verdicts": verdicts_behind(store, reference.runs),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (f"  {json.dumps(key)}: {json.dumps(value, separators=(',', ':'))}" for key, value in content.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def from_file(path: Path) -> Reference:
    try:
        content = json.loads(read_text(path))
        if content["format"] > FORMAT:
            raise InputError(
                f"{shown(path)} was written by a newer goldwatch. Upgrade, or export it again with this one."
            )
        panels = [_read(metric, len(content["cases"])) for metric in content["metrics"]]
        verdicts = [
            Verdict(f"file-{key}", judge, key, version, float(value), "", 0.0)
            for judge, version, key, value in content["verdicts"]
        ]
        dated = datetime.fromisoformat(content["last_run_at"])
        return Reference(
            shown(path), dated, content["cases"], {panel.scorer: panel for panel in panels}, verdicts=verdicts
        )
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{shown(path)} is not a baseline file ({error!r}). Write it again with `goldwatch baseline export`."
        ) from None


def _written(panel: Panel) -> dict[str, Any]:
    scores = [
        [None if np.isnan(value) else int(value) if value.is_integer() else value for value in row]
        for row in panel.values.tolist()
    ]
    parts = panel.parts and {name: np.asarray(value).tolist() for name, value in asdict(panel.parts).items()}
    return {"scorer": asdict(panel.scorer), "scores": scores, "parts": parts}


def _read(metric: Mapping[str, Any], cases: int) -> Panel:
    parts = None
    if given := metric["parts"]:
        run, case, label = (np.array(given[name], dtype=np.intp) for name in ("run", "case", "label"))
        parts = Parts(
            run,
            case,
            label,
            np.array(given["top"], dtype=float),
            np.array(given["bottom"], dtype=float),
            tuple(given["names"]),
        )
    return Panel(
        Scorer(**metric["scorer"]), np.array(metric["scores"], dtype=float).reshape(len(metric["scores"]), cases), parts
    )
