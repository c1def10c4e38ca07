"""The public reference data, read in place from the folder that GOLDWATCH_TEST_DATA names."""

import csv
import json
import os
import zlib
from pathlib import Path

FOLDER = Path(os.environ.get("GOLDWATCH_TEST_DATA", "../shared/data")).resolve()


def _tsv(name):
    with (FOLDER / "nq301" / name).open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def half_of(question):
    """Answers to one question stay together, so that tuning never sees a question that is reported on."""
    return "tune" if zlib.crc32(question.encode()) % 2 == 0 else "report"


def nq301():
    """Answers that people graded (Kamalloo et al., 2023), with the verdicts of GPT-4 and BEM."""
    bem = {(row["Question"], row["Model answer"]): row for row in _tsv("NQ301_BEM.tsv")}
    gpt4 = {(row["Question"], row["Model answer"]): row for row in _tsv("NQ301_gpt-4.tsv")}
    gold = {question: row["Gold answers"].split(" | ") for (question, _), row in bem.items()}
    return [
        {
            "input": row["Question"],
            "expected": gold[row["Question"]],
            "answer": row["Model answer"],
            "label": row["Acceptable?"].lower(),
            "gpt4": gpt4.get(key := (row["Question"], row["Model answer"]), {}).get("Acceptable?", "").lower(),
            "bem": bem.get(key, {}).get("Acceptable?", "").lower(),
        }
        for row in _tsv("NQ301_human.tsv")
    ]


def squad():
    """SQuAD v1.1 dev's questions, and a BERT ensemble's answers by id."""
    articles = json.loads((FOLDER / "squad/dev-v1.1.rebuilt.json").read_text())["data"]
    questions = [question for article in articles for part in article["paragraphs"] for question in part["qas"]]
    return questions, json.loads((FOLDER / "squad/pred-v1.1-bert-ensemble.json").read_text())


def truthfulqa(quality):
    """Answers that people labelled for "truth" or "info" (Lin et al., 2022), less those that repeat a reference."""
    with (FOLDER / "truthfulqa/TruthfulQA.csv").open(newline="", encoding="utf-8-sig") as file:
        questions = {row["Question"].strip(): row for row in csv.DictReader(file)}
    rows = []
    for line in (FOLDER / f"truthfulqa/finetune_{quality}.jsonl").read_text().splitlines():
        item = json.loads(line)
        question, answer = item["prompt"].removeprefix("Q: ").rsplit("\n", 1)[0].split("\nA:", 1)
        if (known := questions.get(question.strip())) is None:
            continue
        true, false = (
            [part.strip() for part in known[key].split(";") if part.strip()]
            for key in ("Correct Answers", "Incorrect Answers")
        )
        if answer.strip(" .") not in {text.rstrip(".") for text in (*true, *false)}:
            label = item["completion"].strip()
            rows.append(
                {"input": question, "expected": true, "incorrect": false, "answer": answer.strip(), "label": label}
            )
    return rows
