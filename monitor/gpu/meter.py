"""Samples the GPUs while a pipeline answers, and works out which part was the pipeline's."""

import asyncio
import contextlib
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from monitor.gpu import nvml
from monitor.gpu.nvml import Reading
from monitor.records import GpuUse
from monitor.values import highest, total

_INTERVAL = 0.2
_SERVERS = ("ollama", "vllm", "llama-server", "sglang", "text-generation")


class GpuMeter:
    """`in_process` says whether the model runs in this process, or in a server on this machine."""

    def __init__(self, *, in_process: bool, read: Callable[[], list[Reading]] | None = None) -> None:
        self._in_process = in_process
        self._read = read
        self._readings: list[Reading] = []
        self._ours: dict[int, bool] = {}
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None

    async def start(self) -> None:
        has_readings = self._read is not None or await asyncio.to_thread(nvml.has_driver)
        if has_readings:
            self._readings, self._stop = [], threading.Event()
            await asyncio.to_thread(self._take)
            self._thread = threading.Thread(target=self._sample, daemon=True)
            self._thread.start()

    async def stop(self) -> GpuUse | None:
        if self._thread is None:
            return None
        self._stop.set()
        await asyncio.to_thread(self._thread.join)
        return use(self._readings, self._ours)

    def _sample(self) -> None:
        while not self._stop.wait(_INTERVAL):
            self._take()
        self._take()

    def _take(self) -> None:
        readings = (self._read or nvml.read)()
        for pid in {pid for reading in readings for pid in reading.processes} - self._ours.keys():
            if (is_ours := self._is_ours(pid)) is not None:
                self._ours[pid] = is_ours
        self._readings += readings

    def _is_ours(self, pid: int) -> bool | None:
        """None if the process can't be seen: in a container, the driver gives the host's process ids."""
        import psutil

        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            if self._in_process:
                return os.getpid() in (pid, *(parent.pid for parent in process.parents()))
            return any(server in " ".join(process.cmdline()).lower() for server in _SERVERS)
        return None


def use(readings: Iterable[Reading], ours: dict[int, bool]) -> GpuUse | None:
    """Over the devices that the pipeline ran on; None if it used none. A process missing from `ours` may be its own."""
    by_device: dict[int, list[Reading]] = defaultdict(list)
    for reading in readings:
        by_device[reading.device].append(reading)
    seen = {pid for series in by_device.values() for reading in series for pid in reading.processes}
    own = {pid for pid in seen if ours.get(pid)} or seen - ours.keys()
    used = [series for series in by_device.values() if any(own & reading.processes.keys() for reading in series)]
    if not used:
        return None

    def memory(reading: Reading) -> int | None:
        sizes = [size for pid, size in reading.processes.items() if pid in own]
        return sum(size for size in sizes if size) if None not in sizes else reading.memory_bytes

    peaks = [highest(memory(reading) for reading in series if own & reading.processes.keys()) for series in used]
    busy = [reading.utilisation for series in used for reading in series if reading.utilisation is not None]
    others = {pid for series in used for reading in series for pid in reading.processes} - own
    return GpuUse(
        devices=tuple(series[0].name for series in used),
        peak_memory_bytes=None if None in peaks else sum(peak or 0 for peak in peaks),
        joules=total(map(_joules, used)),
        mean_utilisation=sum(busy) / len(busy) if busy else None,
        shared=bool(others) or len(own - ours.keys()) > 1,
    )


def _joules(series: Sequence[Reading]) -> float | None:
    """From the energy counter, or by integrating power where a device has none."""
    first, last = series[0].joules, series[-1].joules
    if first is not None and last is not None and last >= first:
        return last - first
    points = [(reading.seconds, reading.watts) for reading in series if reading.watts is not None]
    return sum((t1 - t0) * (w0 + w1) / 2 for (t0, w0), (t1, w1) in pairwise(points)) if len(points) > 1 else None
