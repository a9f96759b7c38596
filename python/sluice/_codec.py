"""Items as JSON text, and back."""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import enum
import json
import math
import uuid
from collections import deque
from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from pathlib import PurePath
from typing import Any


class Codec:
    """Reads one request at a time, and writes the items that are made of it. Each thread has its own."""

    def __init__(self) -> None:
        # Floats that Python would spell differently, such as 1.10, by identity. A subclass of float could carry the
        # spelling too, but YAML writers and database drivers refuse those. Holding the float keeps its id unique.
        self._spellings: dict[int, tuple[float, str]] = {}
        self._decode = json.JSONDecoder(parse_float=self._read_float).raw_decode
        self._encode = json.JSONEncoder(
            ensure_ascii=False, check_circular=False, allow_nan=False, separators=(",", ":"), default=_plain
        ).encode

    def read(self, line: bytes) -> Any:
        self._spellings.clear()
        return self._decode(line.decode())[0]

    def write(self, item: object) -> bytes:
        if not isinstance(item, (dict, Mapping)) and not dataclasses.is_dataclass(item):
            raise TypeError(f"an item is a dict, but the pipelet gave a {type(item).__name__}")
        try:
            text = self._spell(item) if self._spellings else self._encode(item)
        except (TypeError, ValueError):
            # NaN, a key such as a date, or an iterator, which is left unread until now.
            text = self._spell(item)
        # A lone surrogate has no UTF-8, and this turns it back into its JSON escape.
        return text.encode("utf-8", "backslashreplace")

    def _read_float(self, text: str) -> float:
        number = float(text)
        if repr(number) != text:
            self._spellings[id(number)] = (number, text)
        return number

    def _spell(self, value: object) -> str:
        if isinstance(value, str):
            return self._encode(value)
        if isinstance(value, float):
            if id(value) in self._spellings:
                return self._spellings[id(value)][1]
            return float.__repr__(value) if math.isfinite(value) else "null"
        if isinstance(value, dict):
            return "{" + ",".join([f"{self._key(key)}:{self._spell(field)}" for key, field in value.items()]) + "}"
        if isinstance(value, (list, tuple)):
            return "[" + ",".join([self._spell(element) for element in value]) + "]"
        if value is None or isinstance(value, int):
            return self._encode(value)
        return self._spell(list(value) if isinstance(value, Iterator) else _plain(value))

    def _key(self, key: object) -> str:
        text = self._spell(key)
        return text if text.startswith('"') else self._encode(text)


def _plain(value: Any) -> object:
    """The nearest value that JSON has."""
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, decimal.Decimal):
        return str(value) if value.is_finite() else None
    if isinstance(value, (bytes, bytearray)):
        return value.decode()
    if isinstance(value, (uuid.UUID, PurePath)):
        return str(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (set, frozenset)):
        # Sorted, so that the same input gives the same output in every process.
        try:
            return sorted(value)
        except TypeError:
            return sorted(value, key=repr)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, (deque, range, KeysView, ValuesView, ItemsView)):
        return list(value)
    raise TypeError(f"JSON has no {type(value).__name__}; turn it into a str, number, list or dict")
