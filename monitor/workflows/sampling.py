"""Hands people a random sample of a run's answers, and takes their labels back."""

import random
from dataclasses import replace
from typing import Any

from monitor.errors import InputError, suggestion
from monitor.gold.labelled import scale_cell
from monitor.gold.rows import cell_text
from monitor.gold.table import Source, read_table
from monitor.records import Answer, Run, digest, now
from monitor.store import labels, results, runs
from monitor.store.labels import Label
from monitor.store.upkeep import PRUNED
from monitor.workspace.config import Workspace


def sample(workspace: Workspace, run: Run, rubric: str | None, size: int) -> list[dict[str, Any]]:
    """Rows to fill in, with what the judge saw and without what it said. A larger sample extends a smaller one."""
    judged = [name for name, scorer in run.metrics.items() if scorer.judge]
    rubric = rubric or next(iter(judged), "")
    if rubric not in judged or run.options.get(PRUNED):
        raise InputError(
            f'Run {run.id} has no answers judged for "{rubric or "anything"}". {suggestion(rubric, judged)}'
        )
    store, seen = workspace.store, workspace.rubric(rubric)
    answers = {
        key: outcome
        for (key, repeat), outcome in results.outcomes(store, run).items()
        if repeat == 0 and isinstance(outcome, Answer)
    }
    chosen = random.Random(digest(run.id, rubric)).sample(sorted(answers), len(answers))[:size]
    known = {label.case_id: label for label in labels.labels(store, rubric, run.id)}
    drawn = [known.get(key) or Label(run.id, rubric, key, is_random=True) for key in chosen]
    labels.save(store, drawn)
    cases = runs.cases(store, run, chosen)
    return [
        {
            "item": _item(label),
            "rubric": rubric,
            **seen.material(cases[label.case_id], answers[label.case_id]),
            "label": label.label,
            "choices": " / ".join(seen.choices),
        }
        for label in drawn
    ]


def take_back(workspace: Workspace, source: Source, by: str | None) -> tuple[int, int]:
    """How many rows had a label, and how many were left empty. Nothing is stored unless every row is sound."""
    drawn = {_item(label): label for label in labels.labels(workspace.store)}
    rows = read_table(source, {"item": (), "label": ()}, [["item"], ["label"]]).rows
    filled = []
    for row in rows:
        label = drawn.get(cell_text(row.cells.get("item")))
        if label is None:
            raise InputError(
                f'{row.place}: this "item" was not drawn in this workspace. Import a sheet from `goldwatch labels sample`.'
            )
        rubric = workspace.rubric(label.rubric)
        if choice := scale_cell(row, "label", rubric.on_scale):
            filled.append(
                replace(label, label=choice, value=rubric.value_of(choice), labelled_by=by, labelled_at=now())
            )
    labels.save(workspace.store, filled)
    return len(filled), len(rows) - len(filled)


def _item(label: Label) -> str:
    """With a word in front, no spreadsheet takes it for a number."""
    return f"item-{digest(label.run_id, label.rubric, label.case_id)[:12]}"
