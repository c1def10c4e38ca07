"""How long each page takes with a million stored scores, also straight after a run has finished.

python -m benchmarks.dashboard
"""

import statistics
import tempfile
import time

from benchmarks.history import SHAPES, grown, scores_in
from benchmarks.measuring import GOLDWATCH, measured
from tests.conftest import free_port
from tests.visitors import Visitor


def seconds(go, path):
    started = time.perf_counter()
    go(path)
    return time.perf_counter() - started


def pages(go, *, judged):
    card = go.api("overview")["series"][0]
    run = card["last_run"]
    return {
        "overview": "",
        "series": "series/s/p",
        "incident": f"incidents/{card['incident']['id']}",
        "compare, with a text filter": "compare?before=s/p~5&after=s/p&text=wrong",
        "case": "series/s/p/case?id=c8",
        "runs": "runs",
        "run": f"runs/{run}",
        "cost": "cost",
        "review": "review",
        **({"labelling": f"review/answers/{run}/truthfulness/random"} if judged else {}),
    }


def timed(project, *, judged):
    port, started = free_port(), time.perf_counter()
    with project.spawn("serve", "--port", port) as server:
        try:
            server.stdout.readline()
            ready = time.perf_counter() - started
            go = Visitor(f"http://127.0.0.1:{port}/")
            first = seconds(go, "")
            go.submit(go("name"), name="benchmark")
            found = {
                name: statistics.median(seconds(go, path) for _ in range(5))
                for name, path in pages(go, judged=judged).items()
            }
            measured(project.root, *GOLDWATCH, "run", "s", "p")
            return found | {
                "overview, the moment a run has ended": seconds(go, ""),
                "overview, the first after starting": first,
                "`serve` itself, until it prints its address": ready,
            }
        finally:
            server.terminate()


def main():
    columns = {}
    for runs, cases, judged in SHAPES:
        with tempfile.TemporaryDirectory() as folder, grown(folder, runs, cases, judged=judged) as project:
            columns[f"{runs:,} runs of {cases:,} cases, {scores_in(project) / 1e6:.1f} million scores"] = timed(
                project, judged=judged
            )
    print(f"| seconds (and times the list of runs) | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for name in next(iter(columns.values())):
        cells = (f"{own[name]:.2f} ({own[name] / own['runs']:.1f})" if name in own else "" for own in columns.values())
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
