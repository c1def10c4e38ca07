"""From an answer's raw text to the part that is scored."""

import re
import unicodedata
from typing import Annotated, Literal

import regex
from pydantic import AfterValidator

from monitor.errors import TooSlow, excerpt
from monitor.settings import Settings

_REGEX_SECONDS = 2.0
_REASONING_TAG = re.compile(r"<(/?)(?:think|thinking|thought|reasoning)>", re.IGNORECASE)
_FENCED = re.compile(r"```(?:[\w+-]*[ \t]*\r?\n|json(?=[\s\[{]))?(.*?)(?:```|\Z)", re.DOTALL)


def _is_regex(pattern: str) -> str:
    try:
        regex.compile(pattern)
    except regex.error as error:
        raise ValueError(f"this is not a regular expression ({error}). Put it in single quotes, and mend it") from None
    return pattern


Regex = Annotated[str, AfterValidator(_is_regex)]


class Extract(Settings):
    regex: Regex
    pick: Literal["first", "last"] = "first"
    ignore_case: bool = False

    def of(self, text: str) -> str | None:
        """The first group that took part in the picked match, or all of it. None if nothing matches."""
        found = matches(self.regex, text, self.ignore_case)
        if not found:
            return None
        match = found[0 if self.pick == "first" else -1]
        return next((group for group in match.groups() if group is not None), match[0]).strip()


def label_in(raw: str, extract: Extract | None) -> str | None:
    text = unicodedata.normalize("NFC", without_fences(without_reasoning(raw)))
    return extract.of(text) if extract else text


def matches(pattern: str, text: str, ignore_case: bool) -> list["regex.Match[str]"]:
    try:
        return list(regex.finditer(pattern, text, regex.IGNORECASE if ignore_case else 0, timeout=_REGEX_SECONDS))
    except TimeoutError:
        raise TooSlow(
            f"The regular expression {excerpt(pattern, 60)} took over {_REGEX_SECONDS:g} s on an answer. "
            "Simplify it: nested repeats such as (a+)+ are the usual cause."
        ) from None


def without_reasoning(text: str) -> str:
    """Reasoning that was cut off runs to the end, and a chat template may have supplied the opening tag."""
    kept: list[str] = []
    position, inside = 0, False
    for tag in _REASONING_TAG.finditer(text):
        if not inside:
            kept = [] if tag[1] else [*kept, text[position : tag.start()]]
        position, inside = tag.end(), not tag[1]
    return "".join(kept if inside else [*kept, text[position:]]).strip()


def without_fences(text: str) -> str:
    return _FENCED.sub(lambda block: block[1], text).strip() if "```" in text else text


def fenced_blocks(text: str) -> list[str]:
    return [block.strip() for block in _FENCED.findall(text)]
