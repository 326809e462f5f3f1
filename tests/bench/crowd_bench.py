"""many docker sandboxes, all busy at once, from one asyncio program"""

import asyncio
import contextlib
import time

from boxes import library
from relay_bench import busybox_image, has_engine

SANDBOXES = 50
COMMANDS_EACH = 40


async def work(box):
    for number in range(COMMANDS_EACH):
        done = await box.exec(["/busybox", "cat"], input=f"{box.id} {number}")
        if done.status != 0 or done.stdout.decode() != f"{box.id} {number}":
            raise RuntimeError(f"a command gave {done}")


async def timed(steps):
    """Waits for all, so that none is still under way when a failure is raised."""
    began = time.monotonic()
    results = await asyncio.gather(*steps, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results, time.monotonic() - began


async def measure(bench, image):
    aio = library(bench, "custody.aio")
    async with contextlib.AsyncExitStack() as stack:
        boxes, taken = await timed(
            stack.enter_async_context(aio.sandbox("docker", image=image)) for _ in range(SANDBOXES)
        )
        bench.report(f"bringing {SANDBOXES} sandboxes up", taken, "s")
        _, taken = await timed(map(work, boxes))
        rate = SANDBOXES * COMMANDS_EACH / taken
        bench.report(f"{COMMANDS_EACH} commands in each, all correct", rate, "a second")
        _, taken = await timed(box.release() for box in boxes)
        bench.report("releasing them, all verified", taken, "s")


def run(bench):
    if has_engine():
        with busybox_image(bench, bench.program("docker")) as image:
            asyncio.run(measure(bench, image))
