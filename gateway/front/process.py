"""The runtime as a process: one client on stdio, from the first message to the last child's end."""

import asyncio
import signal
import sys
from collections.abc import Callable

from ..core.service import Service
from ..wire.stdio import StdioInput, StdioOutput
from .connection import Front

FINISH_SECONDS = 10
"""How long requests may still run after the input has ended."""


async def serve_streams(service_factory: Callable[[], Service], source: int, sink: int) -> None:
    signalled = asyncio.Event()
    on_ending_signals(signalled.set)
    service = service_factory()
    output = StdioOutput(sink, on_congestion=lambda congested: messages.set_paused(congested))
    front = Front(service, output.send)
    messages = StdioInput(source, front.receive)
    messages.set_paused(False)

    async def finish_after_input() -> None:
        await messages.ended.wait()
        endings.append(asyncio.create_task(output.watch_for_hangup()))
        await front.finish(FINISH_SECONDS)
        await output.flush(FINISH_SECONDS)

    endings: list[asyncio.Task[object]] = [
        asyncio.create_task(each) for each in (finish_after_input(), signalled.wait(), output.broken.wait())
    ]
    try:
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in endings:
            task.cancel()
        messages.stop()
        output.close()
        try:
            front.close()
            await asyncio.sleep(0)  # Lets cancelled calls tell their servers.
        finally:
            await service.close()


def on_ending_signals(handler: Callable[[], None]) -> None:
    loop = asyncio.get_running_loop()
    if sys.platform == "win32":
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(handler))
    else:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            loop.add_signal_handler(number, handler)
