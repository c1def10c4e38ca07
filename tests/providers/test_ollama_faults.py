"""The real client against a loopback stand-in, for replies that a real Ollama can't be made to give on demand."""

from tests.projects import value


def test_an_answer_that_ollama_gave_up_on_is_flagged_and_scored(project, serve):
    unfinished = {"model": "m", "message": {"role": "assistant", "content": "a a a a"}, "done": False}
    project.model(serve(lambda call: unfinished if call.path == "/api/chat" else (404, "")), provider="ollama")
    project.prompt()
    project.suite(1)
    run = project.run()
    assert (run["flags"], run["errors"], value(run)) == ({"cut_off": 1}, 0, 0)
