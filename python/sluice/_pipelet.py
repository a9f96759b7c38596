"""The base class of pipelets, and the decorator that gives them their dependencies."""

from __future__ import annotations

import importlib
import inspect
import logging
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Dict, Iterable, TypeVar

from sluice._files import Files
from sluice._logs import DualLogger, StructuredLogger

Item = Dict[str, Any]
Class = TypeVar("Class", bound=type)


class PipeletV1:
    """A step that is given each item. Define `consume` or `consume_multiple`; the rest is optional."""

    if TYPE_CHECKING:
        # Each exists once `require` names it.
        cache: dict[Any, Any]
        requests: Any
        files: Files
        log: logging.Logger
        slog: StructuredLogger
        dlog: DualLogger

    def __init__(self, config: dict[str, Any] | None = None) -> None:
        """Runs once in each process, whose threads share the instance."""
        self.config = {} if config is None else config

    @staticmethod
    def getArguments() -> list[dict[str, Any]]:
        """The config that this pipelet takes. With an empty list it takes any."""
        return []

    def consume(self, item: Item) -> Item | Iterable[Item] | None:
        """Returns the item, returns None to drop it, or yields any number of items."""
        raise NotImplementedError(f"{type(self).__name__} does not define consume")

    def consume_multiple(self, items: list[Item]) -> None:
        """Changes a list of items in place. Where it is defined, it is called instead of `consume`."""
        items[:] = [made for item in items for made in results(self.consume(item))]

    def start_input(self, info: dict[str, Any]) -> None:
        """Runs before the first item of each input."""

    def end_input(self, info: dict[str, Any]) -> Item | Iterable[Item] | None:
        """Runs after the last item of each input, and may yield more items."""
        return None


def results(returned: Any) -> Iterable[Any]:
    """The items in what `consume` or `end_input` returned."""
    if returned is None:
        return ()
    if isinstance(returned, (dict, str, bytes)) or hasattr(returned, "keys") or not hasattr(returned, "__iter__"):
        return (returned,)
    return (item for item in returned if item is not None)


def defines(cls: type, method: str) -> bool:
    inherited = getattr(PipeletV1, method)
    return getattr(cls, method, inherited) is not inherited


class Dependency(cached_property):  # type: ignore[type-arg]  # Python 3.8 cannot subscript it.
    """An attribute that `require` added. It is made on first use, so `MyPipelet(config)` works in a test."""


def _logger(pipelet: object) -> logging.Logger:
    return logging.getLogger(type(pipelet).__name__)


_DEPENDENCIES: dict[str, dict[str, Callable[[Any], object]]] = {
    "cache": {"cache": lambda _: {}},
    "requests": {"requests": lambda _: importlib.import_module("requests")},
    "files": {"files": lambda pipelet: Files(Path(inspect.getfile(type(pipelet))).parent)},
    "log": {
        "log": _logger,
        "slog": lambda pipelet: StructuredLogger(_logger(pipelet)),
        "dlog": lambda pipelet: DualLogger(_logger(pipelet)),
    },
}


def require(thing: str | None = None, *more: str, **options: object) -> Callable[[Class], Class]:
    """Gives a pipelet `cache`, `requests`, `files` or `log` (with `slog` and `dlog`) as attributes.

    Options are for Squirro's servers. They are accepted, so that a pipelet runs unchanged, and have no effect.
    """
    names = more if thing is None else (thing, *more)

    def decorate(cls: Class) -> Class:
        for name in names:
            if name not in _DEPENDENCIES:
                raise ValueError(f"cannot require {name!r}; choose from {', '.join(_DEPENDENCIES)}")
            for attribute, make in _DEPENDENCIES[name].items():
                dependency = Dependency(make)
                dependency.__set_name__(cls, attribute)
                setattr(cls, attribute, dependency)
        return cls

    return decorate
