"""Whether the daemon's memory and open files stay flat over many scheduled runs.

python -m benchmarks.daemon [RUNS]
"""

import statistics
import sys
import tempfile
from pathlib import Path

import psutil

from tests.projects import Project, right
from tests.servers import Server


def main(runs):
    server = Server(right)
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        project.http(server)
        project.suite(20)
        project.write("schedules/often.yaml", {"every": "0.5s", "run": {"suite": "s", "pipeline": "p"}})
        daemon = project.spawn("daemon")
        process, samples = psutil.Process(daemon.pid), []
        try:
            for line in daemon.stderr:
                if '"outcome": "ok"' in line:
                    samples.append((process.memory_info().rss / 1e6, process.num_fds(), process.num_threads()))
                if len(samples) == runs:
                    break
        finally:
            daemon.terminate()
            daemon.communicate()
            server.stop()
    tenth = runs // 10
    print(f"| {runs} runs | second tenth | last tenth | ratio |\n|---|---|---|---|")
    for column, name in enumerate(["memory, MB", "open files", "threads"]):
        early, late = (
            statistics.median(row[column] for row in part) for part in (samples[tenth : 2 * tenth], samples[-tenth:])
        )
        print(f"| {name} | {early:.0f} | {late:.0f} | {late / early:.2f} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
