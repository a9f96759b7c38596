"""Calls a pipelet's methods, and gathers the items that they make."""

from __future__ import annotations

import inspect
import warnings
from typing import Any, Callable, Iterable

from sluice._pipelet import Item, PipeletV1, defines, results

Method = Callable[[Any], Iterable[Any]]


def methods(pipelet: PipeletV1) -> dict[str, Method]:
    """For each method of the protocol, a function from its request to its items."""

    def consume(request: Any) -> Iterable[Any]:
        (item,) = request["items"]
        made = pipelet.consume(item)
        return (made,) if type(made) is dict else results(made)

    def consume_multiple(request: Any) -> Iterable[Any]:
        items: list[Item] = request["items"]
        change: Callable[[list[Item]], object] = pipelet.consume_multiple
        returned = change(items)
        if inspect.isgenerator(returned) or inspect.iscoroutine(returned):
            raise TypeError("consume_multiple cannot yield or be async; change the list in place: items[:] = ...")
        if returned is not None and returned is not items:
            warnings.warn("what consume_multiple returns is ignored; write items[:] = ... instead", stacklevel=1)
        return results(items)

    def start_input(request: Any) -> Iterable[Any]:
        if hasattr(pipelet, "start_input"):
            pipelet.start_input(request["info"])
        return ()

    def end_input(request: Any) -> Iterable[Any]:
        return results(pipelet.end_input(request["info"])) if hasattr(pipelet, "end_input") else ()

    return {
        "consume": consume_multiple if defines(type(pipelet), "consume_multiple") else consume,
        "start_input": start_input,
        "end_input": end_input,
    }
