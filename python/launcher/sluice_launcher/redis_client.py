"""The Redis client that scrapy-redis is given: one bounded pool for the process, and patience with a restart."""

from __future__ import annotations

import math
import time
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from . import job

RETRY_SECONDS = 0.5
# The project's own parameters, such as decode_responses, belong to a pool's connections.
_pools: dict[str, Any] = {}


class Client(redis.Redis):  # type: ignore[misc, unused-ignore]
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
                retry=Retry(ConstantBackoff(RETRY_SECONDS), math.ceil(spec.timeout / RETRY_SECONDS)),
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
    tls = {name: value for name, value in parameters.items() if name.startswith("ssl_") or name == "password"}
    try:
        address = urlsplit(url)
        server = f"Redis at {address.hostname}:{address.port or 6379}"
        client = redis.Redis.from_url(url, **tls, **connection_parameters(spec))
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
