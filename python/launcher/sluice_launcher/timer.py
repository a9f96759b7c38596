"""Timers on Scrapy's event loop, which is Twisted's reactor or asyncio's loop."""

from __future__ import annotations

import asyncio
import sys
from typing import Any, Callable


def reactor() -> Any:
    """To import it would install one."""
    return sys.modules.get("twisted.internet.reactor")


def call_later(seconds: float, function: Callable[[], None]) -> Any:
    """Gives something with `cancel()`."""
    start = reactor().callLater if reactor() else asyncio.get_running_loop().call_later
    return start(seconds, function)


def loop_is_running() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return bool(reactor() and reactor().running)
