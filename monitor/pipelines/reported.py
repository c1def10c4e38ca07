"""An answer from the loosely typed parts that a service or a function reports."""

from collections.abc import Mapping
from typing import Any

from monitor.records import Answer, Usage, passages, tool_calls
from monitor.values import as_text, finite, well_formed

_CUT_OFF = ("length", "max_tokens")


def reported_answer(parts: Mapping[str, Any]) -> Answer:
    cost = finite(parts.get("cost"))
    reason = parts.get("finish_reason")
    return Answer(
        text=well_formed(as_text(parts["answer"])),
        cost=cost if cost is not None and cost >= 0 else None,
        usage=_usage(parts.get("usage")),
        finish_reason=None if reason is None else as_text(reason),
        flags=("cut_off",) if reason in _CUT_OFF else (),
        version=version_map(parts.get("version")),
        contexts=passages(parts.get("contexts")),
        confidence=finite(parts.get("confidence")),
        tool_calls=tool_calls(parts.get("tool_calls")),
    )


def version_map(value: Any, name: str = "app") -> dict[str, str]:
    named = value if isinstance(value, Mapping) else {name: value}
    return {str(key): as_text(item) for key, item in named.items() if item is not None}


def _usage(usage: Any) -> Usage | None:
    if not isinstance(usage, Mapping):
        return None

    def count(*keys: str) -> int | None:
        numbers = (finite(usage.get(key)) for key in keys)
        return next((int(number) for number in numbers if number is not None and 0 <= number < 1e15), None)

    read = count("input_tokens", "prompt_tokens", "inputTokens", "promptTokens")
    written = count("output_tokens", "completion_tokens", "outputTokens", "completionTokens")
    if read is None or written is None:
        return None
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    cached = count("cached_tokens") or (finite(details.get("cached_tokens")) if isinstance(details, Mapping) else 0)
    return Usage(read, written, cached_tokens=min(read, int(cached or 0)))
