"""Makes the clients that scrapy-redis asks for, from the task's connection and the project's REDIS_PARAMS."""

from __future__ import annotations

import inspect
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.cluster import RedisCluster
from redis.connection import SSLConnection, parse_url
from redis.retry import Retry
from scrapy_redis import connection  # type: ignore[import-untyped]

from . import job, versions
from .redis_errors import ERRORS, Guard, explain, passes

KNOWN_TO_CONSTRUCTOR = set(inspect.signature(redis.Redis.__init__).parameters)
# The URL says where the server is, and the guard repeats a call that timed out.
IGNORED = ("connection_pool", "unix_socket_path", "retry_on_timeout")
INVALID_URL = "the Redis URL is invalid; write redis://:PASSWORD@HOST:PORT/DB, with the password percent-encoded"


class Clients:
    """One client for each set of parameters, so that the job's connections are bounded."""

    def __init__(self, spec: job.Redis, guard: Guard, url: str | None) -> None:
        self.spec, self.guard, self.url = spec, guard, url
        self.is_cluster = False
        self.made: dict[str, Any] = {}
        self.plain: Any = connection.get_redis

    def install(self, settings: Any, probe_key: str) -> None:
        """Waits for the server, and learns if it is in cluster mode. No error shows the URL, for its password."""
        server = name_server(self.url)
        try:
            connection.get_redis = lambda **parameters: self.make(parameters)
            self.guard.repeat(lambda: self.probe(settings, probe_key))
        except redis.AuthenticationError:
            raise job.StartError(f"{server} refuses the password; correct it in the URL") from None
        except ERRORS as error:
            hint = "; for Sentinel, give the primary's address" if "unknown command" in str(error) else ""
            raise job.StartError(f"cannot use {server}: {error if passes(error) else explain(error)}{hint}") from None
        finally:
            connection.get_redis = self.get

    def probe(self, settings: Any, key: str) -> None:
        """Asks for keys in different hash slots, which takes no right that a crawl does not need anyway."""
        client = connection.get_redis_from_settings(settings)
        try:
            client.eval("return 1", 2, f"{key}{{a}}", f"{key}{{b}}")
        except ERRORS as error:
            if "same slot" not in str(error) and "same key slot" not in str(error):
                raise
            self.is_cluster = True
        finally:
            if hasattr(client, "connection_pool"):
                client.connection_pool.disconnect()

    def get(self, **parameters: Any) -> Any:
        if (parameters.get("url") or None) != self.url:
            return self.plain(**parameters)
        # Each component has its own copy of an object such as a Retry, so those go by their class.
        simple = (str, bytes, int, float, type)
        key = repr([(name, x if isinstance(x, simple) else type(x)) for name, x in sorted(parameters.items())])
        if key not in self.made:
            client = self.guard.vital(self.guard.repeat)(lambda: self.make(parameters))
            self.guard.make_patient(client, self.options(parameters)["max_connections"])
            self.made[key] = client
        return self.made[key]

    def options(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """What the task sets comes before the project's parameters, and those before the task's defaults."""
        spec = self.spec
        options = {name: value for name, value in parameters.items() if name not in ("url", "redis_cls", *IGNORED)}
        for field, names in (
            ("protocol", ["protocol"]),
            ("max_connections", ["max_connections"]),
            ("timeout", ["socket_timeout", "socket_connect_timeout"]),
        ):
            for name in names:
                if field in spec.explicit or options.get(name) is None:
                    options[name] = getattr(spec, field)
        if versions.numbers(redis.__version__) < (5,) and int(options.pop("protocol")) != 2:
            raise job.StartError(f"redis-py {redis.__version__} does not speak RESP3; install 5.0 or later")
        return options

    def make(self, parameters: dict[str, Any]) -> Any:
        cls = parameters.get("redis_cls", redis.Redis)
        from_url = getattr(getattr(cls, "from_url", None), "__func__", None)
        # A class that connects in a way of its own, as through Sentinel, is left to do so.
        if not self.url or from_url is not redis.Redis.from_url.__func__:  # type: ignore[attr-defined]
            return self.plain(**parameters)
        options = {**self.options(parameters), **parse_url(self.url)}  # type: ignore[no-untyped-call, unused-ignore]
        if options.get("connection_class") is SSLConnection:
            del options["connection_class"]
            options["ssl"] = True
        if self.is_cluster:
            if int(options.pop("db", 0)):
                raise job.StartError("Redis in cluster mode has only database 0; take the other out of the URL")
            return RedisCluster(**options)
        single = options.pop("single_connection_client", False)
        options.setdefault("retry", Retry(NoBackoff(), 0))
        if "path" not in options and options.keys() <= KNOWN_TO_CONSTRUCTOR:
            pool = redis.Redis(**options).connection_pool
        else:
            options.pop("ssl", None)
            pool = redis.ConnectionPool.from_url(self.url, **options)
        return cls(connection_pool=pool, **({"single_connection_client": True} if single else {}))


def name_server(url: str | None) -> str:
    if not url:
        return "Redis"
    try:
        address = urlsplit(url)
        # A password with "/" in it would be read, and then shown, as the host and the port.
        if "@" in url and "@" not in address.netloc:
            raise ValueError
        if address.scheme in ("redis", "rediss"):
            parse_url(url)  # type: ignore[no-untyped-call, unused-ignore]
        elif "sentinel" in address.scheme:
            raise job.StartError("a Sentinel URL is not supported; give an address that follows the primary")
        elif address.scheme != "unix":
            raise ValueError
        return f"Redis at {address.hostname}:{address.port or 6379}" if address.hostname else "Redis"
    except ValueError:
        raise job.StartError(INVALID_URL) from None
