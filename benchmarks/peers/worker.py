"""One contender's process. It reads workload names from stdin, and answers each with a line of JSON."""

import asyncio
import gc
import json
import os
import resource
import signal
import sys
import time
from importlib import import_module
lazy import cProfile
lazy import pstats

from .scripts import build_script
from .workloads import WORKLOADS

CPU_LIMIT_SECONDS = 20  # for one measurement, after which it is reported as "more than"
_MIN_DURATION_SECONDS = 0.15
_WARM_UP_COUNT = 3
_WARM_UP_SIZE = 3


def build_task(client, workload, size, concurrency):
    """Return a coroutine function that runs the workload once and checks the answer."""
    prompt = f"{workload.script} {size}"
    expected = "".join(build_script(prompt).answer)

    async def run_conversation():
        if workload.is_streamed:
            answer = "".join([text async for text in client.stream_answer(prompt)])
        else:
            answer = await client.get_answer(prompt)
        if answer != expected:
            raise RuntimeError(f"Wrong answer to {prompt!r}: {answer!r:.300}")

    async def run_concurrently():
        await asyncio.gather(*(run_conversation() for _ in range(concurrency)))

    if concurrency == 1:
        return run_conversation
    return run_concurrently


async def measure_cold(client, workload):
    await build_task(client, workload, workload.size, workload.concurrency)()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if sys.platform != "darwin":
        peak *= 1024  # Linux reports KiB, and macOS bytes
    return [{"cpu": time.process_time() * 1000, "memory": peak / 1e6}]


async def measure_warm(client, workload, profiler):
    warm_up = build_task(client, workload, min(workload.size, _WARM_UP_SIZE), 1)
    for _ in range(_WARM_UP_COUNT):
        await warm_up()
    task = build_task(client, workload, workload.size, workload.concurrency)
    samples = []
    gc.collect()  # the last workload's garbage is not this one's cost
    if profiler:
        profiler.enable()
    deadline = time.perf_counter() + _MIN_DURATION_SECONDS
    while time.perf_counter() < deadline:
        wall = time.perf_counter()
        cpu = time.process_time()
        await task()
        samples.append({"cpu": (time.process_time() - cpu) * 1000, "wall": (time.perf_counter() - wall) * 1000})
    return samples


async def measure_workload(contender, url, workload, profiler):
    if profiler and workload.is_cold:
        profiler.enable()
    client = import_module(f"{__package__}.contenders.{contender}").Client(url, workload.tools, not workload.is_cold)
    try:
        if workload.is_cold:
            return await measure_cold(client, workload)
        return await measure_warm(client, workload, profiler)
    finally:
        if profiler:
            profiler.disable()
        await client.close()


def exit_on_cpu_limit(*_):
    print("null", flush=True)
    os._exit(0)


def main(contender, url, profile_order=None):
    signal.signal(signal.SIGPROF, exit_on_cpu_limit)
    for line in sys.stdin:
        profiler = None
        if profile_order:
            profiler = cProfile.Profile(time.thread_time)
        else:
            signal.setitimer(signal.ITIMER_PROF, CPU_LIMIT_SECONDS)
        samples = asyncio.run(measure_workload(contender, url, WORKLOADS[line.strip()], profiler))
        signal.setitimer(signal.ITIMER_PROF, 0)
        if profiler:
            print(f"{line.strip()}: {len(samples)} repeats, CPU time of the main thread", file=sys.stderr)
            pstats.Stats(profiler, stream=sys.stderr).strip_dirs().sort_stats(profile_order).print_stats(45)
        print(json.dumps(samples), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
