"""Finds a model's files: in a folder, or on the Hugging Face hub."""

import os
from pathlib import Path

from monitor.errors import InputError, excerpt
from monitor.values import digest

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def fetch(name: str, patterns: list[str], revision: str | None = None) -> tuple[Path, str]:
    """The folder that holds the model, and a version that changes with its files."""
    if Path(name).is_absolute():
        folder = Path(name)
        if not folder.is_dir():
            raise InputError(f"{folder}: there is no such folder. Point the model's name at one that holds a model.")
        files = [file for file in sorted(folder.rglob("*")) if file.is_file()]
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return folder, f"{folder.name}@{digest(stamps)[:12]}"

    import huggingface_hub
    from huggingface_hub.utils import disable_progress_bars

    def download(*, offline: bool) -> Path:
        return Path(
            huggingface_hub.snapshot_download(
                name, revision=revision, allow_patterns=patterns, local_files_only=offline
            )
        )

    # A copy on disk is used without asking the hub: runs work offline, and the model doesn't change by itself.
    try:
        with disable_progress_bars():
            folder = download(offline=True)
        if any(folder.glob(patterns[0])):
            return folder, f"{name}@{folder.name[:12]}"
    except (OSError, ValueError):
        pass
    try:
        folder = download(offline=False)
    except Exception as error:
        raise InputError(
            f'Model "{name}" could not be downloaded ({excerpt(str(error), 160)}). '
            "Check its name, or give a folder that starts with ./ or /."
        ) from error
    return folder, f"{name}@{folder.name[:12]}"
