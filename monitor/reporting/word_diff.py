"""Which words one answer lost and the other gained."""

import re

from rapidfuzz.distance import Indel

Pieces = list[tuple[str, bool]]  # text, and whether the other side lacks it

# Scripts that are written without spaces are compared a character at a time.
_TOKEN = re.compile(
    r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]+|\s+|.", re.DOTALL
)


def word_diff(before: str, after: str) -> tuple[Pieces, Pieces]:
    """Each side's pieces join up to its text."""
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    old_words, new_words = ([i for i, token in enumerate(side) if not token.isspace()] for side in (old, new))
    lost, gained = set(), set()
    for edit in Indel.editops([old[i] for i in old_words], [new[i] for i in new_words]):
        if edit.tag == "delete":
            lost.add(old_words[edit.src_pos])
        else:
            gained.add(new_words[edit.dest_pos])
    return _pieces(old, lost), _pieces(new, gained)


def _pieces(tokens: list[str], changed: set[int]) -> Pieces:
    pieces: Pieces = []
    for i, token in enumerate(tokens):
        is_changed = i in changed or (token.isspace() and {i - 1, i + 1} <= changed)
        if pieces and pieces[-1][1] == is_changed:
            token = pieces.pop()[0] + token
        pieces.append((token, is_changed))
    return pieces
