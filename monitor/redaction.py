"""Keeps secrets out of the store, the logs and every message.

A service can echo a token in an error body, so knowing where a secret was configured isn't enough:
each one is remembered when it is read, and masked in any text on its way out of the process.
"""

import base64
import json
import re
from typing import Any
from urllib.parse import quote, unquote

MASK = "[secret]"
# Shorter values ("EMPTY", "ollama") are placeholders, and masking them would mangle ordinary words.
_SHORTEST = 8
_SECRET_NAME = re.compile(
    r"""(?: (?:^|api|access|secret|private|subscription|functions)[-_]?key | (?-i:_KEY)
          | token | secret | passw(?:or)?d | authorization | credentials? | cookie | signature
          | (?:^|[-_])(?:pass|auth|sig) | (?:webhook|heartbeat)(?:_url)? )$""",
    re.IGNORECASE | re.VERBOSE,
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_URL_PASSWORD = re.compile(r"://([^/@:\s]*):([^/@\s]+)@")
_LONG_STEP = re.compile(r"[^/?&=]{16,}")
_URL_PARAMETER = re.compile(r"[?&]([\w.-]+)=([^&\s]+)")

_known: tuple[str, ...] = ()


def names_a_secret(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def remember(secret: str) -> str:
    """Mask `secret` from now on, and return it."""
    global _known
    bare = re.sub(r"^(Bearer|Basic|Token)\s+", "", secret.strip(), flags=re.IGNORECASE)
    if len(bare) >= _SHORTEST and bare not in _known:
        # One that was written into a URL is echoed decoded, and any may be echoed encoded.
        forms = {form for form in (bare, unquote(bare)) if len(form) >= _SHORTEST}
        spellings = {
            spelt
            for form in forms
            for spelt in (form, quote(form, safe=""), json.dumps(form, ensure_ascii=False)[1:-1])
        }
        _known = tuple(sorted({*_known, *spellings}, key=len, reverse=True))
    return secret


def remember_in(name: str, value: str) -> None:
    """Remember the secrets in a named setting: all of it, or the credentials in a URL."""
    if "{{" in value:
        return
    if names_a_secret(name):
        remember(value)
        # A webhook's secret is a step of its path, which an error page may quote without the rest.
        for step in _LONG_STEP.findall(value.partition("://")[2].partition("/")[2]):
            remember(step)
    for user, password in _URL_PASSWORD.findall(value):
        remember(password)
        pair = unquote(f"{user}:{password}").encode(errors="replace")
        remember(base64.b64encode(pair).decode())  # as Basic auth sends it
    for parameter, content in _URL_PARAMETER.findall(value):
        if names_a_secret(parameter):
            remember(content)


def redact(text: str) -> str:
    for secret in _known:
        text = text.replace(secret, MASK)
    return text


def harmless(text: str) -> str:
    """Fit to show: without secrets, and without control characters, which a terminal would obey."""
    return _CONTROL.sub("\ufffd", redact(text))


def redact_all(value: Any) -> Any:
    """A JSON value with every string in it redacted."""
    if isinstance(value, dict):
        return {redact_all(key): redact_all(item) for key, item in value.items()}
    if isinstance(value, list):
        return [redact_all(item) for item in value]
    return redact(value) if isinstance(value, str) else value
