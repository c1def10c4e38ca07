"""Turns a file's rows into cases."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from monitor.errors import InputError, excerpt
from monitor.gold.rows import Row, cell_list, cell_text
from monitor.gold.table import INPUT_NAMES, Source, read_table
from monitor.records import Case, Message, digest

FIELDS = {
    "input": INPUT_NAMES,
    "expected": (
        "answer",
        "answers",
        "expected_output",
        "expected_answer",
        "ground_truth",
        "ground_truths",
        "truth",
        "reference",
        "reference_answer",
        "ideal",
        "label",
        "target",
    ),
    "id": ("case_id",),
    "tags": ("tag",),
    "group": (),
    "turns": (),
}


@dataclass(frozen=True, slots=True)
class GoldSet:
    cases: list[Case]
    mapping: dict[str, str]
    notes: list[str]


def read_gold_set(source: Source) -> GoldSet:
    table = read_table(source, FIELDS, required=[["input"]])
    cases, notes = _with_ids([case_of(row) for row in table.rows])
    return GoldSet(cases, table.mapping, table.notes + notes)


def case_of(row: Row) -> Case:
    cells = row.cells
    text, turns = conversation(row)
    if not text:
        raise InputError(f'{row.place}: "input" is empty. Fill it in, or delete the row.')
    return Case(
        id=cell_text(cells.get("id")),
        input=text,
        expected=_expected(cells.get("expected")),
        tags=_tags(cells.get("tags")),
        group=cell_text(cells.get("group")) or None,
        turns=turns,
        fields={name: _field(value) for name, value in cells.items() if name not in FIELDS},
        place=row.place,
    )


def conversation(row: Row) -> tuple[str, tuple[Message, ...]]:
    """The row's input and the turns before it. An input that is a list of chat messages holds both."""
    turns = _turns(row)
    chat = cell_list(row.cells.get("input"))
    if chat and all(isinstance(item, dict) and "role" in item for item in chat):
        *earlier, last = (_message(item, row.place) for item in chat)
        return last.content, (*turns, *earlier)
    return cell_text(row.cells.get("input")), turns


def _turns(row: Row) -> tuple[Message, ...]:
    cell = row.cells.get("turns")
    turns = cell_list(cell)
    if turns is None and cell_text(cell):
        raise InputError(
            f'{row.place}: "turns" holds {excerpt(cell_text(cell), 40)}, which is not a list. '
            'Write a JSON array, like ["Hello", {"role": "assistant", "content": "Hi"}].'
        )
    return tuple(_message(turn, row.place) for turn in turns or ())


def _message(turn: Any, place: str) -> Message:
    if isinstance(turn, str):
        return Message("user", turn)
    if isinstance(turn, dict) and turn.get("role") in ("system", "user", "assistant") and "content" in turn:
        return Message(turn["role"], cell_text(turn["content"]))
    raise InputError(
        f"{place}: {excerpt(cell_text(turn), 60)} is not a turn. "
        'Write text, or {"role": …, "content": …} with the role system, user or assistant.'
    )


def _expected(cell: Any) -> str | list[Any] | dict[str, Any] | None:
    if (items := cell_list(cell)) is not None:
        return items
    return cell if isinstance(cell, dict) else cell_text(cell) or None


def _field(value: Any) -> Any:
    return cell_text(value) if isinstance(value, str) else value


def _tags(cell: Any) -> tuple[str, ...]:
    items = cell_list(cell)
    names = re.split(r"[,;|]", cell_text(cell)) if items is None else items
    return tuple(dict.fromkeys(filter(None, map(cell_text, names))))


def _with_ids(cases: list[Case]) -> tuple[list[Case], list[str]]:
    """Give each case without an id a hash of its input, and refuse ids that clash."""
    by_id: dict[str, Case] = {}
    copies: Counter[str] = Counter()
    notes = []
    inputs = Counter((case.input, case.turns) for case in cases if not case.id)
    for case in cases:
        if case.id:
            if case.id in by_id:
                raise InputError(
                    f'{case.place}: the id "{case.id}" is already used at {by_id[case.id].place}. Change one of them.'
                )
            by_id[case.id] = case
            continue
        # The same input can be a different question beside another passage, say.
        context = case.fields if inputs[case.input, case.turns] > 1 else {}
        name = digest(case.input, [turn.as_dict() for turn in case.turns], context)[:12]
        if twin := by_id.get(name):
            if twin.hash != case.hash:
                raise InputError(
                    f"{case.place}: the same input stands at {twin.place}, with another expected answer. "
                    'Merge them into one list of alternatives, like ["a", "b"], or give each an id.'
                )
            notes.append(f"{case.place} repeats {twin.place}. Both are asked.")
            copies[name] += 1
            name = f"{name}-{copies[name] + 1}"
        by_id[name] = replace(case, id=name)
    return list(by_id.values()), notes
