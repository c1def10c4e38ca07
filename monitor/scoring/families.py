"""Notices a judge that grades its own model family, which tends to favour it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

_FAMILIES = {
    "GPT": r"gpt|^o\d",
    "Claude": "claude",
    "Gemini": "gemini|gemma",
    "Llama": "llama",
    "Mistral": "m[ia]+.?stral|mixtral",
    "Qwen": "qwen|qwq",
    "DeepSeek": "deepseek",
    "Phi": r"\bphi",
    "T5": r"\bt5\b",
    "SmolLM": "smollm",
}


def family(model: str) -> str:
    name = model.rpartition("/")[2].lower()
    return next((family for family, pattern in _FAMILIES.items() if re.search(pattern, name)), name)


def kinship_warnings(settings: Mapping[str, Any], version: Mapping[str, str]) -> Iterator[str]:
    """From a run's stored settings, and the model that its service reported."""
    answering = settings.get("models", {}).get("model", {}).get("name") or version.get("model")
    kin = [
        rubric
        for rubric, models in settings.get("judges", {}).items()
        if answering
        and any(
            family(str(model["name"])) == family(str(answering))
            for model in (models if isinstance(models, list) else [models])
        )
    ]
    if kin:
        yield (
            f"The judge of {' and '.join(kin)} is of the pipeline's own model family, "
            f"{family(str(answering))}, and may favour it."
        )
