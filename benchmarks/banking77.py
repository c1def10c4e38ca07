"""A real threshold and cascade, with local models, on a sample of banking77 (Casanueva et al., 2020).

    python -m benchmarks.banking77 [CASES]

Each model is shown the five nearest of 3,000 training examples, and names the intent.
"""

import contextlib
import csv
import random
import sys
import tempfile
from pathlib import Path

from tests import public_data
from tests.projects import Project


def sample(name, size):
    with (public_data.FOLDER / "banking77" / name).open(newline="") as file:
        rows = {row["text"].strip(): row["category"].replace("_", " ").lower() for row in csv.DictReader(file)}
    return [{"input": text, "expected": intent} for text, intent in random.Random(0).sample(sorted(rows.items()), size)]


def main(cases):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        project = Project(Path(folder))
        shots = {"examples": project.write("seeds.csv", sample("train.csv", 3000)), "pick": "nearest", "k": 5}
        project.suite(sample("test.csv", cases), require={"exact_match": {"min": 0.5}})
        for size in ("small", "large"):
            model = {"provider": "local", "name": f"google/flan-t5-{size}", "max_tokens": 16, "logprobs": True}
            project.set("models", size, model | {"price": {"per_hour": 0.1}})
            project.prompt(size, size, prompt="Message: {{ input }}\nIntent:", few_shot=shots)
            print(project("run", "s", size).out)
            for precision in (0.8, 0.9):
                print(
                    project(
                        "threshold", f"s/{size}", "--metric", "exact_match", "--precision", precision, code=None
                    ).out
                )
        for bar in (0.55, 0.6, 0.65):
            project.suite(sample("test.csv", cases), require={"exact_match": {"min": bar}}, current="large")
            print(f"At least {bar}:", project("recommend", "s", code=None).out)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
