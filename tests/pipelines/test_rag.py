import asyncio
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

from monitor.errors import InputError
from monitor.records import Passage
from monitor.retrieval.chroma import ChromaServer, embedded, remote
from tests.conftest import free_port, is_up
from tests.projects import value, wait_until
from tests.servers import openai_reply

TOPICS = ["apples", "boats", "clocks", "drums"]


def pdf(text):
    stream = f"BT /F1 12 Tf 20 100 Td ({text}) Tj ET"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 400 200] /Contents 4 0 R /Resources << /Font << /F1 5 0 R >> >> >>",
        f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    body, offsets = "%PDF-1.4\n", ""
    for number, content in enumerate(objects, 1):
        offsets += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    return f"{body}xref\n0 6\n0000000000 65535 f \n{offsets}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF"


def vector(text):
    return [float(topic in text) for topic in TOPICS] + [zlib.crc32(text.encode()) / 2**34]


def models(call):
    """Embeds by topic, over both protocols, and answers with the first passage."""
    if call.path.endswith("/embeddings"):
        data = [
            {"object": "embedding", "index": i, "embedding": vector(text)} for i, text in enumerate(call.json["input"])
        ]
        return {"object": "list", "model": "e", "data": data, "usage": {"prompt_tokens": 5, "total_tokens": 5}}
    if call.path == "/api/embed":
        return {"model": "e", "embeddings": [vector(text) for text in call.json["input"]], "prompt_eval_count": 5}
    if call.path == "/api/tags":
        return {"models": []}
    return openai_reply(call.json["messages"][-1]["content"].split("\n\n")[1])


@pytest.fixture
def rag(project, serve):
    server = serve(models)
    project.write("docs/a.txt", "About apples.")
    project.write("docs/deep/b.md", "About boats.")
    project.write("docs/c.html", "<html><script>drums()</script><p>About <b>clocks</b>.</p></html>")
    project.write("docs/d.pdf", pdf("About drums."))
    project.model(server, price={"per_call": 0.01})
    project.suite(
        [
            {"id": f"c{i}", "input": f"Tell me of {topic}", "expected": f"About {topic}"}
            for i, topic in enumerate(TOPICS)
        ]
    )

    def configure(provider="openai", **settings):
        project.model(server, "e", provider, price={"per_call": 0.001})
        pipeline = {"kind": "rag", "model": "m", "documents": "docs", "embedder": {"model": "e"}, "top_k": 2} | settings
        project.set("pipelines", "p", {key: item for key, item in pipeline.items() if item is not None})
        return server

    return configure


@pytest.mark.parametrize(("provider", "distance"), [("openai", "cosine"), ("ollama", "l2"), ("openai", "ip")])
def test_every_kind_of_document_is_retrieved_and_stored(project, rag, provider, distance):
    rag(provider, distance=distance)
    run = project.run()
    assert (value(run), run["cost"]["pipeline_usd"]) == (1, pytest.approx(4 * 0.011))
    passages = project.case("c1")["contexts"]
    assert (len(passages), passages[0]["source"], passages[0]["text"]) == (2, "deep/b.md", "About boats.")


@pytest.mark.parametrize(
    ("provider", "options", "sent"),
    [("openai", {"dimensions": 5}, {"dimensions": 5}), ("ollama", {"num_ctx": 8192}, {"options": {"num_ctx": 8192}})],
)
def test_an_embedder_is_sent_its_options(project, rag, provider, options, sent):
    server = rag()
    project.model(server, "e", provider, options=options)
    project.run()
    bodies = [call.json for call in server.calls if "embed" in call.path]
    assert [{key: body.get(key) for key in sent} for body in bodies] == [sent] * 5


@pytest.mark.model
def test_the_default_embedder_finds_passages_by_meaning(project, rag):
    rag(embedder=None)
    project.suite(
        [{"input": "Which fruit?", "expected": "About apples"}, {"input": "Sailing ships", "expected": "About boats"}]
    )
    assert value(project.run()) == 1


def test_the_index_is_rebuilt_only_when_its_inputs_change(project, rag):
    server = rag()

    def builds_after(*flags):
        project.run(*flags)
        return sum(call.path == "/embeddings" and "About apples." in call.json["input"] for call in server.calls)

    assert [builds_after(), builds_after(), builds_after("--set", "top_k=1")] == [1, 1, 1]
    assert builds_after("--set", "chunk_size=100") == 2
    project.write("docs/deep/b.md", "About boats, rewritten.")
    assert builds_after() == 3
    assert [difference["kind"] for difference in project.json("compare", "s/p~1", "s/p")["differences"]] == ["index"]


@pytest.mark.parametrize(("text", "noise"), [("Page {}", 0), ("All rights reserved.", 1e-7)])
def test_repeated_chunks_hide_no_other_and_are_still_found(tmp_path, text, noise):
    random = np.random.default_rng(0)
    repeated, *distinct = random.normal(size=(21, 32))
    rows = [(Passage(text.format(i), f"r{i}"), repeated + noise * random.normal(size=32)) for i in range(300)]
    rows += [(Passage(f"Fact {i}", f"d{i}"), point) for i, point in enumerate(distinct)]
    rows = [rows[i] for i in random.permutation(len(rows))]

    async def build():
        return [passage for passage, _ in rows], [point.tolist() for _, point in rows]

    async def search():
        index = await embedded(tmp_path / "index", "cosine", build)
        found = [await index.search(point.tolist(), 3) for point in (repeated, *distinct)]
        index.close()
        return found

    copies, *others = asyncio.run(search())
    assert [passages[0].source for passages in others] == [f"d{i}" for i in range(20)]
    first_three = [(passage.text, passage.source) for passage, _ in rows if passage.source.startswith("r")][:3]
    assert [(passage.text, passage.source) for passage in copies] == first_three


def test_a_refused_chroma_token_is_bad_input_whatever_chromas_own_variables_say(project, serve, monkeypatch):
    monkeypatch.setenv("CHROMA_SERVER_HOST", "127.0.0.1")
    project.write(".env", "CHROMA_SERVER_HTTP_PORT=8000\n")
    server = serve(lambda call: (403, {"error": "AuthError", "message": "Forbidden"}))
    settings = ChromaServer(url=server.url, collection="ours", headers={"x-chroma-token": "wrong"})
    with pytest.raises(InputError, match="Check its headers"):
        remote(settings)
    assert (server.calls[0].headers["x-chroma-token"], settings.headers) == ("wrong", {"x-chroma-token": "wrong"})


@pytest.mark.slow
def test_an_existing_servers_collection(project, rag):
    import chromadb

    port = free_port()
    command = [
        Path(sys.executable).parent / "chroma",
        "run",
        "--path",
        "db",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    try:
        url = f"http://127.0.0.1:{port}"
        wait_until(lambda: is_up(f"{url}/api/v2/heartbeat"))
        client = chromadb.HttpClient("127.0.0.1", port, settings=chromadb.Settings(anonymized_telemetry=False))
        texts = [f"About {topic}." for topic in TOPICS]
        client.create_collection("ours", embedding_function=None).add(TOPICS, list(map(vector, texts)), documents=texts)
        rag(documents=None, chroma={"url": url, "collection": "ours"})
        assert value(project.run()) == 1
        assert 'Did you mean "ours"?' in project.refused("run", "s", "p", "--set", "chroma.collection=our")
    finally:
        server.terminate()
        server.wait()


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"prompt": "{{ input }}"}, "leaves out the passages"), ({"documents": "absent"}, "holds no documents")],
)
def test_bad_settings(project, rag, settings, message):
    rag(**settings)
    assert message in project.refused("run", "s", "p")
