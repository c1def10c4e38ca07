"""Markdown in which text stays text: it can't link, embed, mention anyone or break a table."""

import re
from collections.abc import Iterable, Sequence

from monitor.redaction import harmless

_ACTIVE = re.compile(r"[\\`*\[\]<>|#&~$]|(?<!\w)_|_(?!\w)")
_JOINER = "\u200d"


def text(content: str) -> str:
    line = _ACTIVE.sub(r"\\\g<0>", " ".join(harmless(content).split()))
    return line.replace("@", f"@{_JOINER}").replace("://", f":{_JOINER}//")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[text(cell) for cell in row] for row in (header, *rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (lines[0], ["---"] * len(header), *lines[1:]))
