"""The Redis client that scrapy-redis is given: one bounded pool for the process, and patience with a restart."""

from __future__ import annotations

import os
import signal
import threading
import time
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import AbstractBackoff
from redis.retry import Retry

from . import job

RETRY_SECONDS = 0.5
# The project's own parameters, such as decode_responses, belong to a pool's connections.
_pools: dict[str, Any] = {}
# The deadline of the call that a thread is in. redis-py nests its retries, so a count of them bounds nothing.
_call = threading.local()
given_up = threading.Event()


def give_up(message: str) -> None:
    """Fails the job and stops it. Scrapy would log an error, drop the request, and then call the crawl finished."""
    if not given_up.is_set():
        given_up.set()
        job.current().progress.end("failed", message)
        os.kill(os.getpid(), signal.SIGTERM)


class UntilDeadline(AbstractBackoff):
    def compute(self, failures: int) -> float:
        if time.monotonic() < _call.deadline and not given_up.is_set():
            return RETRY_SECONDS
        message = "Redis did not answer within redis.timeout"
        give_up(message)
        raise redis.ConnectionError(message)


class Patience(Retry):
    """Repeats a call until it has taken `seconds`, and then fails the job."""

    def __init__(self, seconds: float) -> None:
        super().__init__(UntilDeadline(), retries=1 << 30)
        self.seconds = seconds

    def call_with_retry(self, *args: Any, **kwargs: Any) -> Any:
        outer = getattr(_call, "deadline", None)
        _call.deadline = outer or time.monotonic() + self.seconds
        try:
            return super().call_with_retry(*args, **kwargs)
        finally:
            _call.deadline = outer


class Client(redis.Redis):
    @classmethod
    def from_url(cls, url: str, **parameters: Any) -> Client:
        spec = job.current().redis
        assert spec
        parameters.pop("retry_on_timeout", None)
        key = repr((url, sorted(parameters.items())))
        if key not in _pools:
            _pools[key] = redis.BlockingConnectionPool.from_url(
                url,
                **{**parameters, **connection_parameters(spec)},
                max_connections=spec.max_connections,
                timeout=spec.timeout,
                retry=Patience(spec.timeout),
                retry_on_error=[redis.ConnectionError, redis.TimeoutError],
            )
        return cls(connection_pool=_pools[key])


def connection_parameters(spec: job.Redis) -> dict[str, Any]:
    parameters: dict[str, Any] = {"socket_timeout": spec.timeout, "socket_connect_timeout": spec.timeout}
    # Before version 5, redis-py speaks only RESP2 and knows no such parameter.
    if spec.protocol != 2 or int(redis.__version__.split(".")[0]) >= 5:
        parameters["protocol"] = spec.protocol
    return parameters


def check(url: str, spec: job.Redis, parameters: dict[str, Any]) -> None:
    """Waits for the server to answer. What is raised never shows the URL, which may hold a password."""
    access = {name: value for name, value in parameters.items() if name.startswith("ssl_") or name == "password"}
    try:
        address = urlsplit(url)
        # A password with "/" in it would be read, and then shown, as the host and the port.
        if "@" in url and "@" not in address.netloc:
            raise ValueError
        server = f"Redis at {address.hostname}:{address.port or 6379}"
        client = redis.Redis.from_url(url, **access, **connection_parameters(spec))
    except ValueError:
        raise job.StartError(
            "the Redis URL is invalid; write redis://:PASSWORD@HOST:PORT/DB, with the password percent-encoded"
        ) from None
    deadline = time.monotonic() + spec.timeout
    while True:
        try:
            client.ping()
            client.connection_pool.disconnect()
            return
        except redis.AuthenticationError:
            raise job.StartError(f"{server} refuses the password; correct it in the URL") from None
        except redis.RedisError as error:
            if time.monotonic() > deadline or isinstance(error, redis.ResponseError):
                raise job.StartError(f"cannot use {server}: {error}") from None
            time.sleep(RETRY_SECONDS)
