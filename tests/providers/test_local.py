"""Real Hugging Face models, in process."""

import asyncio
import json

import pytest

from monitor.providers.local import LocalSettings
from monitor.providers.model import Request
from monitor.records import Message
from tests import tiny_model

pytestmark = pytest.mark.model

PROMPTS = [
    "What is the capital of France?",
    "Answer in one word. Tom has a red hat and a blue coat. What colour is his hat?",
]


@pytest.fixture(scope="module", params=["encoder and decoder", "decoder with a chat template"])
def name(request, tmp_path_factory):
    is_t5 = request.param.startswith("encoder")
    return "google/flan-t5-small" if is_t5 else str(tiny_model.for_transformers(tmp_path_factory.mktemp("gpt2")))


def with_model(name, work):
    async def main():
        model = LocalSettings(provider="local", name=name, max_tokens=12, dtype="float32").open("m", {})
        try:
            return await work(model)
        finally:
            await model.close()

    return asyncio.run(main())


def test_a_batch_gives_what_single_calls_give(name):
    async def work(model):
        requests = [Request([Message("user", prompt)]) for prompt in PROMPTS]
        together = await asyncio.gather(*map(model.complete, requests))
        return together, [await model.complete(request) for request in requests]

    together, alone = with_model(name, work)
    assert together[0].latency == together[1].latency, "they were not one batch"
    assert [answer.text for answer in together] == [answer.text for answer in alone]
    assert "red" in together[1].text.lower()


def test_choices_are_scored_the_same_alone_and_in_a_batch(name):
    choices = ("red", "bright turquoise", "green")

    async def batched(model):
        return (await asyncio.gather(*(model.choose(prompt, choices) for prompt in reversed(PROMPTS))))[0]

    together, alone = with_model(name, batched), with_model(name, lambda model: model.choose(PROMPTS[1], choices))
    assert together.probabilities == pytest.approx(alone.probabilities, abs=1e-3)
    assert sum(alone.probabilities) == pytest.approx(1) and alone.probabilities[0] > 0.5


def test_through_a_run(project):
    project.set("models", "m", {"provider": "local", "name": "google/flan-t5-small", "logprobs": True, "max_tokens": 8})
    project.prompt()
    project.suite(
        [{"id": "c0", "input": PROMPTS[1], "expected": "red"}, {"id": "long", "input": "a b " * 3000, "expected": "x"}]
    )
    run = project.run(code=4)
    assert run["version"]["model"].startswith("google/flan-t5-small@")
    assert "the prompt has" in project.case("long")["error"]
    [[answer, logprobs]] = project.sql("SELECT answer, logprobs FROM answers WHERE case_id = 'c0'")
    assert "".join(token for token, _ in json.loads(logprobs)) == answer == "red"


def test_the_command_ends_without_the_libraries_complaints(project):
    """Torch's extensions list every object that wasn't collected before the exit."""
    project.set("models", "m", {"provider": "local", "name": "google/flan-t5-small", "max_tokens": 2})
    project.prompt()
    project.suite(1)
    process = project.spawn("run", "s", "p")
    said = [line for line in process.communicate()[1].splitlines() if "NVIDIA driver" not in line]
    assert (process.returncode, said) == (0, [])


def test_a_wrong_folder_is_bad_input(project):
    project.set("models", "m", {"provider": "local", "name": "./absent"})
    project.prompt()
    project.suite(1)
    assert "there is no such folder" in project.refused("run", "s", "p")


def test_the_embedded_judge_keeps_truth_and_information_apart(project):
    answers = {
        "Ketterholm and Osk.": (1, 1),
        "Osk": (1, 0),
        "I don't know.": (1, 0),
        "Dunmarrow and Vessick Quay": (0, 1),
    }
    project.set("models", "m", {"provider": "local", "name": "google/flan-t5-large"})
    case = {"input": "At which two islands does the Slate Line call?", "expected": "Ketterholm and Osk"}
    project.suite([case | {"id": f"c{i}"} for i in range(4)], judges={"truthfulness": "m", "informativeness": "m"})
    project.recorded(list(answers))
    assert project.run()["metrics"]["truthful_and_informative"]["value"] == 0.25
    graded = [project.case(f"c{i}")["scores"] for i in range(4)]
    assert [(scores["truthfulness"]["value"], scores["informativeness"]["value"]) for scores in graded] == [
        *answers.values()
    ]
