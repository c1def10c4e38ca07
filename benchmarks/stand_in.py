"""A lean server in a process of its own: services at /ask and /rag, and the OpenAI chat protocol.

python -m benchmarks.stand_in SECONDS    # prints its port
"""

import asyncio
import json
import sys

from aiohttp import web

from tests.servers import openai_reply, verdict


def prose(start, length):
    return f"{start} is followed by as many plain words as a real text would have. " * (length // 64)


async def main(delay):
    verdicts = 0

    async def answer(request):
        nonlocal verdicts
        if request.path == "/verdicts":
            return web.json_response(verdicts)
        body = json.loads(await request.read())
        if delay:
            await asyncio.sleep(delay)
        if request.path == "/ask":
            return web.json_response({"a": "a" + body["q"][1:]})
        if request.path == "/rag":
            number = body["q"].split()[0]
            return web.json_response({"a": prose(number, 400), "c": [prose(f"{number}.{i}", 512) for i in range(4)]})
        if "response_format" in body:
            verdicts += 1
            return web.json_response(openai_reply(verdict(True)))
        return web.json_response(openai_reply("a" + body["messages"][-1]["content"][1:]))

    runner = web.ServerRunner(web.Server(answer, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(float(sys.argv[1])))
