"""Runs a pipelet in a unit test as an issuer would, but in this process and with exceptions left to rise."""

from __future__ import annotations

import json
import os
from typing import Any, Iterable, TypeVar, cast

from sluice import _loading
from sluice._calls import methods
from sluice._codec import Codec
from sluice._pipelet import Item, PipeletV1, defines

__all__ = ["create", "run"]

Pipelet = TypeVar("Pipelet", bound=PipeletV1)


def create(
    cls: type[Pipelet], config: dict[str, Any] | None = None, *, files: str | os.PathLike[str] | None = None
) -> Pipelet:
    """An instance with the defaults of `getArguments()` filled in, and with `self.files` rooted at `files`."""
    declared = _loading.arguments(cls)
    defaults = {argument["name"]: argument["default"] for argument in declared if argument.get("default") is not None}
    return cast(Pipelet, _loading.instantiate(cls, {**defaults, **(config or {})}, files))


def run(
    pipelet: PipeletV1, items: Iterable[Item], *, info: dict[str, Any] | None = None, batch_size: int = 100
) -> list[Item]:
    """Passes `items` through as one input, and returns what would go to the next step, read back from JSON."""
    codec = Codec()
    call = methods(pipelet)
    copies = [json.loads(codec.write(item)) for item in items]
    size = batch_size if defines(type(pipelet), "consume_multiple") else 1
    around = {"info": {"key": "test", "source": "test", **(info or {})}}
    requests: list[tuple[str, object]] = [
        ("start_input", around),
        *(("consume", {"items": copies[start : start + size]}) for start in range(0, len(copies), size)),
        ("end_input", around),
    ]
    return [json.loads(codec.write(item)) for method, request in requests for item in call[method](request)]
