"""Turns concurrent single calls into batches for a model that runs in this process."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar

In = TypeVar("In")
Out = TypeVar("Out")
T = TypeVar("T")

# In-process models take turns on one thread. Each already uses every core or the whole GPU, and
# a batch that is timed alone can't have a judge's work charged to a pipeline.
_WORKER = ThreadPoolExecutor(1, thread_name_prefix="model")


async def on_worker(work: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(_WORKER, work, *arguments)


class Batcher(Generic[In, Out]):
    def __init__(self, work: Callable[[list[In]], list[Out]], size: int) -> None:
        self._work = work
        self._size = size
        self._waiting: list[tuple[In, asyncio.Future[tuple[Out, float, float]]]] = []
        self._draining: asyncio.Task[None] | None = None

    async def submit(self, item: In) -> tuple[Out, float, float]:
        """The item's result, the seconds that its batch took, and its share of them."""
        future: asyncio.Future[tuple[Out, float, float]] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await future

    async def _drain(self) -> None:
        while self._waiting:
            await asyncio.sleep(0.005)  # lets the callers that were woken together join this batch
            batch = [entry for entry in self._waiting[: self._size] if not entry[1].done()]
            del self._waiting[: self._size]
            if not batch:
                continue
            try:
                results, seconds = await on_worker(self._timed, [item for item, _ in batch])
            except Exception as error:
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
                continue
            for (_, future), result in zip(batch, results, strict=True):
                if not future.done():
                    future.set_result((result, seconds, seconds / len(batch)))

    def _timed(self, items: list[In]) -> tuple[list[Out], float]:
        started = time.perf_counter()
        return self._work(items), time.perf_counter() - started
