"""The least that makes the same calls: these loops score nothing and store nothing.

python benchmarks/bare.py http|sdk URL CONCURRENCY BODIES.jsonl
"""

import asyncio
import json
import sys
from pathlib import Path


async def through(bodies, send, concurrency):
    async def worker():
        for body in bodies:
            await send(body)

    await asyncio.gather(*(worker() for _ in range(concurrency)))


async def http(url, concurrency, bodies):
    import aiohttp

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:

        async def send(body):
            async with session.post(url, json=body) as response:
                await response.json()

        await through(bodies, send, concurrency)


async def sdk(url, concurrency, bodies):
    import openai

    async with openai.AsyncOpenAI(base_url=url, api_key="none", http_client=openai.DefaultAioHttpClient()) as client:
        await through(bodies, lambda body: client.chat.completions.create(**body), concurrency)


if __name__ == "__main__":
    kind, url, concurrency, path = sys.argv[1:]
    asyncio.run(
        {"http": http, "sdk": sdk}[kind](url, int(concurrency), map(json.loads, Path(path).read_text().splitlines()))
    )
