import json
import ssl
import sys
from urllib.parse import parse_qs

import pytest
import trustme
from aiohttp import web

from tests.projects import right, value
from tests.servers import fair_judge, material


def events(*lines):
    return web.Response(text="".join(f"{line}\r\n\r\n" for line in lines), content_type="text/event-stream")


def test_a_case_stays_text_in_the_body_the_url_and_headers(project, serve):
    text = 'He said "{{ 7*7 }}" & ${HOME}\n/..?x=1'
    server = serve(lambda call: {"a": "x"})
    body = {"q": "{{ input }}", "k": "{{ k }}", "line": "#{{ order_id }}", "tags": "{{ tags }}"}
    project.http(
        server, url=server.url + "/ask?q={{ input }}", body=body, headers={"X-Case": "{{ id }}"}, vars={"k": 3}
    )
    project.suite([{"id": "c0", "input": text, "expected": "x", "Order ID": "007", "tags": ["t"]}])
    project.run()
    [call] = server.calls
    assert call.json == {"q": text, "k": 3, "line": "#007", "tags": ["t"]}
    assert (call.path, call.query, call.headers["X-Case"]) == ("/ask", {"q": text}, "c0")


def test_a_field_that_a_case_lacks_is_found_before_any_call(project, serve):
    server = serve(right)
    project.http(server, body={"q": "{{ input }}", "user": "{{ user }}"})
    project.suite([{"input": "q0", "expected": "a", "user": "u"}, {"input": "q1", "expected": "a"}])
    assert "s.jsonl, line 2" in project.refused("run", "s", "p")
    assert server.calls == []


def test_templates_are_sandboxed(project, serve):
    project.http(serve(right), body={"q": "{{ input.__class__.__mro__ }}"})
    project.suite(1)
    assert "unsafe" in project.refused("run", "s", "p")


def test_every_part_of_a_json_reply(project, serve):
    def handler(call):
        if call.path == "/version":
            return {"index": {"built": "2026-03-01"}}
        docs = [{"content": "Passage", "source": "a.md", "score": 0.5}, "Bare"]
        usage = {"prompt_tokens": 1000, "completion_tokens": 100}
        return 200, {"data": {"answer": "a0", "docs": docs, "p": 0.9}, "usage": usage, "app": "v7"}, {"X-Model": "m-3"}

    server = serve(handler)
    version = {
        "app": "app",
        "model": {"header": "x-model"},
        "index": {"url": f"{server.url}/version", "path": "index.built"},
    }
    paths = {"answer": "data.answer", "contexts": "data.docs", "confidence": "data.p", "usage": "usage"}
    project.http(server, **paths, version=version, price={"input_per_mtok": 1, "output_per_mtok": 2})
    project.suite(1)
    run, case = project.run(), project.case()
    assert run["version"] == {"app": "v7", "model": "m-3", "index": "2026-03-01"}
    assert run["cost"]["pipeline_usd"] == pytest.approx(0.0012)
    assert case["confidence"] == 0.9
    assert case["contexts"] == [
        {"text": "Passage", "source": "a.md", "score": 0.5},
        {"text": "Bare", "source": None, "score": None},
    ]


def test_one_path_can_give_the_whole_version_map(project, serve):
    project.http(serve(lambda call: {"a": "a0", "v": {"app": 3, "prompt": "p9"}}), version="v")
    project.suite(1)
    assert project.run()["version"] == {"app": "3", "prompt": "p9"}


@pytest.mark.parametrize(
    ("reply", "path", "text"),
    [
        (lambda: (200, "plain words"), None, "plain words"),
        (lambda: {"a": ""}, "a", ""),
        (lambda: {"a": {"n": 1}}, "a", '{"n": 1}'),
        (lambda: {"a": False}, "a", "false"),
        (lambda: (200, '{"a": 1.10}'), "a", "1.10"),
        (lambda: (200, '{"a": "half \\ud83d"}'), "a", "half ?"),
        (
            lambda: events(": hi", 'data: {"t": "Hel"}', 'data: {"t": "lo"}', 'data: {"n": 2}', "data: [DONE]"),
            "t",
            "Hello",
        ),
        (lambda: events("data: two", "data:  lines\ndata: here"), None, "two lines\nhere"),
    ],
)
def test_kinds_of_reply(project, serve, reply, path, text):
    project.http(serve(lambda call: reply()), answer=path)
    project.suite(1)
    assert project.run()["errors"] == 0
    assert project.case()["answer"] == text


@pytest.mark.parametrize(
    ("reply", "path", "error"),
    [
        (lambda: {"detail": "oops"}, "a", 'the reply has no "a"'),
        (lambda: {"a": None}, "a", 'the reply has no "a"'),
        (lambda: (200, "<html>Sign in</html>"), "a", "not JSON"),
        (lambda: web.Response(text="<html>Sign in</html>", content_type="text/html"), None, "an HTML page"),
        (lambda: events('data: {"a": "Hel"}', "event: error\ndata: overloaded"), "a", "ended in an error"),
        (lambda: (307, "", {"Location": "/ask/"}), "a", "HTTP 307 to /ask/"),
        (lambda: {"a": "x" * 5000}, "a", "over 1,000 bytes"),
    ],
)
def test_a_reply_without_an_answer_is_an_error(project, serve, reply, path, error):
    project.http(serve(lambda call: reply()), answer=path, max_reply_bytes=1000)
    project.suite(1)
    project.run(code=4)
    assert error in project.case()["error"]


TALK = [{"id": "c0", "input": "And its price?", "expected": "a", "turns": ["Hi", "Which plan?"]}]


def test_turns_go_as_history(project, serve):
    server = serve(lambda call: {"a": "a"})
    project.http(server, body={"q": "{{ input }}", "history": "{{ turns }}"})
    project.suite(TALK)
    project.run()
    assert server.calls[0].json["history"] == [
        {"role": "user", "content": "Hi"},
        {"role": "user", "content": "Which plan?"},
    ]


def test_turns_go_one_by_one_and_the_judge_sees_the_conversation(project, serve):
    server, judge = serve(lambda call: {"a": f"re {call.json['q']}", "chat": "k1"}), serve(fair_judge)
    body = {"q": "{{ input }}", "chat": "{{ conversation_id }}"}
    project.http(server, body=body, conversation_id="chat", price={"per_call": 0.01})
    project.model(judge)
    project.suite(TALK, judges={"truthfulness": "m"})
    assert project.run()["cost"]["pipeline_usd"] == pytest.approx(0.03)
    assert [call.json["chat"] for call in server.calls] == [None, "k1", "k1"]
    said = [turn["content"] for turn in material(judge.calls[0])["conversation"]]
    assert said == ["Hi", "re Hi", "Which plan?", "re Which plan?"]


def test_turns_are_never_dropped_silently(project, serve):
    project.http(serve(right))
    project.suite(TALK)
    assert "has turns" in project.refused("run", "s", "p")


def guarded(is_valid):
    return lambda call: right(call) if is_valid(call.headers.get("Authorization")) else (401, "who?")


def test_a_static_token(project, serve):
    project.write(".env", "SERVICE_TOKEN=static-0123456789\n")
    project.http(serve(guarded("Bearer static-0123456789".__eq__)), auth={"token": "${SERVICE_TOKEN}"})
    project.suite(3)
    assert value(project.run()) == 1
    project.write(".env", "SERVICE_TOKEN=wrong-0123456789\n")
    assert "refused the credentials" in project.refused("run", "s", "p")


def test_an_oauth_token_is_renewed_once_on_401(project, serve):
    issuer = serve(lambda call: {"access_token": f"granted-token-{len(issuer.calls)}", "expires_in": 3600})
    service = serve(guarded(lambda header: len(service.calls) <= 10 or header == "Bearer granted-token-2"))
    oauth = {"token_url": issuer.url, "client_id": "me", "client_secret": "hush-0123456789", "scope": "ask"}
    project.http(service, auth={"oauth": oauth})
    project.suite(30)
    assert (value(project.run()), len(issuer.calls)) == (1, 2)
    form = {
        "grant_type": ["client_credentials"],
        "scope": ["ask"],
        "client_id": ["me"],
        "client_secret": ["hush-0123456789"],
    }
    assert parse_qs(issuer.calls[0].raw.decode()) == form


def test_a_token_command_is_run_again_on_401(project, serve):
    project.write("token.py", "open('n', 'a').write('x'); print('command-' + open('n').read())")
    project.http(serve(guarded("Bearer command-xx".__eq__)), auth={"command": [sys.executable, "-I", "token.py"]})
    project.suite(5)
    assert value(project.run()) == 1


def test_a_failing_token_command_says_why(project, serve):
    project.http(serve(right), auth={"command": [sys.executable, "-c", "raise SystemExit('please log in')"]})
    project.suite(1)
    assert "please log in" in project.refused("run", "s", "p")


def test_a_company_ca_and_a_client_certificate(project, serve):
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    server = serve(right, context)
    client = authority.issue_cert("client")
    tls = {
        "ca_file": project.write("ca.pem", authority.cert_pem.bytes()),
        "cert_file": project.write("me.pem", client.cert_chain_pems[0].bytes()),
        "key_file": project.write("me.key", client.private_key_pem.bytes()),
    }
    project.suite(2)
    project.http(server)
    assert "ca_file" in project.refused("run", "s", "p")
    project.http(server, tls={"ca_file": "ca.pem"})
    assert project.run(code=4)["errors"] == 2
    project.http(server, tls=tls)
    assert value(project.run()) == 1


def test_secrets_reach_neither_the_store_nor_the_screen(project, serve):
    project.write(".env", "RAG_API_KEY=from-env-0123456789\n")
    server = serve(lambda call: (500, json.dumps(dict(call.headers)) + str(call.query)))
    headers = {"X-One": "${RAG_API_KEY}", "Authorization": "Bearer literal-0123456789"}
    project.http(server, url=server.url + "?token=in-url-0123456789", headers=headers)
    project.suite(1)
    shown = project("run", "s", "p", "--set", "headers.X-Api-Key=by-flag-0123456789", code=4)
    assert "[secret]" in shown.out
    stored = json.dumps([project.sql(f"FROM {table}") for table in ("runs", "answers")])
    assert "0123456789" not in shown.out + shown.err + stored
