"""Rides out the Redis errors that pass, and fails the job on the others.

Left alone, Scrapy would log such an error, drop the request or the item, and then call the crawl finished.
"""

from __future__ import annotations

import functools
import logging
import os
import re
import signal
import threading
import time
from typing import Any, Callable

import redis
from redis import exceptions

from .job import Progress

logger = logging.getLogger("sluice")

FIRST_WAIT_SECONDS = 0.02
LONGEST_WAIT_SECONDS = 0.5

ERRORS = (redis.RedisError, exceptions.RedisClusterException)
UNREACHABLE = (
    redis.ConnectionError,
    redis.TimeoutError,
    exceptions.ClusterError,
    exceptions.SlotNotCoveredError,
    exceptions.AskError,
    exceptions.TryAgainError,
)
# redis-py drops the code from some replies, and has no class for others.
FULL = re.compile(r"used memory > 'maxmemory'")
DEMOTED = re.compile(r"against a read only replica|\bMASTERDOWN\b")
BUSY = re.compile(r"\b(BUSY|MISCONF|NOREPLICAS|CLUSTERDOWN|TRYAGAIN|UNBLOCKED)\b|Cluster cannot be connected")


def passes(error: Exception) -> bool:
    if isinstance(error, redis.AuthenticationError):
        return False
    return isinstance(error, UNREACHABLE) or any(words.search(str(error)) for words in (FULL, DEMOTED, BUSY))


def explain(error: Exception) -> str:
    # A pipeline's error starts with the command and all of its data.
    said = str(error).rpartition("caused error: ")[2]
    if FULL.search(said):
        return "Redis is full; raise its maxmemory"
    if isinstance(error, exceptions.NoPermissionError) or "NOPERM" in said or "ACL failure" in said:
        return f"Redis denies a right: {said}; grant it to the URL's user"
    if isinstance(error, UNREACHABLE):
        return f"Redis did not answer within redis.timeout: {said}"
    return f"Redis refuses a command: {said}"


class Guard:
    def __init__(self, progress: Progress, timeout: float) -> None:
        self.progress = progress
        self.timeout = timeout
        self.has_given_up = False
        self.thread = threading.local()

    def give_up(self, message: str) -> None:
        """Fails the job, and stops the crawl."""
        if not self.has_given_up:
            self.has_given_up = True
            self.progress.fail(message)
            os.kill(os.getpid(), signal.SIGTERM)

    def repeat(self, call: Callable[[], Any], client: Any = None) -> Any:
        """Repeats a call that fails in a way that passes, for up to the timeout."""
        started, wait, first = time.monotonic(), FIRST_WAIT_SECONDS, None
        while True:
            try:
                result = call()
                break
            except ERRORS as error:
                if not passes(error) or self.has_given_up or time.monotonic() - started > self.timeout:
                    raise
                first = first or error
                # After a failover, a new connection reaches the new primary.
                if DEMOTED.search(str(error)) and hasattr(client, "connection_pool"):
                    client.connection_pool.disconnect(inuse_connections=client.connection is not None)
            time.sleep(wait)
            wait = min(LONGEST_WAIT_SECONDS, wait * 2)
        # Not before: Scrapy counts log lines in the stats, which may be in Redis.
        if first:
            logger.warning("Waited %.1f s for Redis: %.200s", time.monotonic() - started, first)
        return result

    def make_patient(self, client: Any, connections: int) -> None:
        """Has a client of any class repeat its calls, with no more of them at once than it has connections."""
        if not hasattr(client, "execute_command"):
            return
        execute, make_pipeline, turns = client.execute_command, client.pipeline, threading.Semaphore(connections)

        def patiently(call: Callable[[], Any]) -> Any:
            if getattr(self.thread, "is_calling", False):
                return call()
            self.thread.is_calling = True
            try:
                with turns:
                    return self.repeat(call, client)
            except ERRORS as error:
                # Any other may be one that the project expects, such as NOSCRIPT.
                if passes(error):
                    self.give_up(explain(error))
                raise
            finally:
                self.thread.is_calling = False

        def pipeline(*args: Any, **kwargs: Any) -> Any:
            made = make_pipeline(*args, **kwargs)
            made.execute = functools.partial(execute_pipeline, made, made.execute)
            return made

        def execute_pipeline(made: Any, run: Any, *args: Any, **kwargs: Any) -> Any:
            is_atomic = getattr(made, "transaction", False) is True or getattr(made, "explicit_transaction", False)
            # Only a transaction that watches nothing can be sent again with no command taking effect twice.
            if not is_atomic or made.watching:
                return self.vital(run, only=passes)(*args, **kwargs)
            commands, scripts = list(made.command_stack), set(made.scripts)

            def once() -> Any:
                made.command_stack, made.scripts, made.explicit_transaction = list(commands), set(scripts), True
                return run(*args, **kwargs)

            return patiently(once)

        client.execute_command = lambda *args, **options: patiently(lambda: execute(*args, **options))
        client.pipeline = pipeline

    def vital(self, function: Any, only: Callable[[Exception], bool] = lambda _: True) -> Any:
        """The same function, but a Redis error that comes out of it fails the job."""

        @functools.wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            try:
                return function(*args, **kwargs)
            except ERRORS as error:
                if only(error):
                    self.give_up(explain(error))
                raise

        return guarded

    def make_vital(self, component: Any, *methods: str) -> None:
        for name in methods:
            if hasattr(component, name):
                setattr(component, name, self.vital(getattr(component, name)))

    def on_failure(self, failure: Any) -> None:
        """For the signals of an error in a callback or a pipeline."""
        if isinstance(failure.value, ERRORS):
            self.give_up(explain(failure.value))
