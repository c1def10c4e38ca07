"""How the cost of a command grows with the cases, and with the history.

python -m benchmarks.scale [cases] [nights] [million] [judged]

`judged` takes a quarter of an hour, and runs only when it is named.
"""

import shutil
import sys
import tempfile
from functools import partial

from benchmarks.history import SHAPES, grown, scores_in
from benchmarks.measuring import GOLDWATCH, Measured, heading, measured, medians, ratio_row, row, stand_in, workspace


def cases():
    def run(count):
        with workspace() as project:
            project.http(server, url=f"{server.url}/ask", concurrency=64)
            project.suite(count, metrics=["exact_match", "token_f1"])
            return measured(project.root, *GOLDWATCH, "run", "s", "p")

    with stand_in(0) as server:
        few, many = medians(3, partial(run, 10_000), partial(run, 100_000))
    ratio_row("100,000 cases against 10,000, instant replies", many.seconds, few.seconds, 10)
    row(
        "Peak memory in those",
        f"{many.megabytes:.0f} MB and {few.megabytes:.0f} MB",
        "under 500 MB",
        many.megabytes < 500,
    )


def judged():
    with workspace() as project, stand_in(0) as server:
        project.http(server, url=f"{server.url}/ask", concurrency=64)
        project.model(server, concurrency=16)
        project.suite(
            100_000, metrics=["exact_match", "token_f1"], judges={"truthfulness": "m", "informativeness": "m"}
        )
        peak = measured(project.root, *GOLDWATCH, "run", "s", "p").megabytes
    row("Peak memory, 100,000 cases with two judges", f"{peak:.0f} MB", "under 500 MB", peak < 500)


def nights():
    def tonight(project):
        """The store is put back afterwards, so that every round has the same history."""
        state, kept = project.root / ".goldwatch", project.root / "kept"
        shutil.copytree(state, kept)
        parts = [
            measured(project.root, *GOLDWATCH, *command, "s", "p", codes=(0, 1))
            for command in (["run", "--scheduled"], ["drift"])
        ]
        shutil.rmtree(state)
        kept.rename(state)
        return Measured(sum(part.seconds for part in parts), max(part.megabytes for part in parts))

    with (
        tempfile.TemporaryDirectory() as first,
        tempfile.TemporaryDirectory() as second,
        grown(first, 10, 200, judged=True) as young,
        grown(second, 1000, 200, judged=True) as old,
    ):
        early, late = medians(5, partial(tonight, young), partial(tonight, old))
    ratio_row("Tonight's `run` and `drift`, after 1,000 runs against after 10", late.seconds, early.seconds, 1.25)


def million():
    commands = (["runs"], ["drift", "s", "p"], ["recommend", "s"], ["report"])
    for runs, count, judged in SHAPES:
        with tempfile.TemporaryDirectory() as folder, grown(folder, runs, count, judged=judged) as project:
            listing, *others = medians(
                5, *(partial(measured, folder, *GOLDWATCH, *each, codes=(0, 1)) for each in commands)
            )
            [cold] = medians(3, partial(_without_the_cache, project))
            shape = f"{scores_in(project) / 1e6:.1f} million scores in {runs:,} runs of {count:,} cases"
        for command, found in zip(commands[1:], others, strict=True):
            ratio_row(f"`{command[0]}` against `runs`, {shape}", found.seconds, listing.seconds, 5)
        ratio_row("That `drift` with no cache, as after an upgrade", cold.seconds, listing.seconds, 5)


def _without_the_cache(project):
    shutil.rmtree(project.root / ".goldwatch" / "cache")
    return measured(project.root, *GOLDWATCH, "drift", "s", "p", codes=(0, 1))


if __name__ == "__main__":
    heading()
    for name in sys.argv[1:] or ("cases", "nights", "million"):
        {"cases": cases, "nights": nights, "million": million, "judged": judged}[name]()
