"""`self.slog` and `self.dlog`: structlog's way of logging, over the standard library."""

from __future__ import annotations

import json
import logging
from functools import partialmethod
from typing import Any, TypeVar

Self = TypeVar("Self", bound="StructuredLogger")


class StructuredLogger:
    """Logs an event and its fields as one JSON object."""

    def __init__(self, logger: logging.Logger, context: dict[str, Any] | None = None) -> None:
        self._logger = logger
        self._context = context or {}

    def bind(self: Self, /, **fields: Any) -> Self:
        """A logger that adds these fields to every event."""
        return self.new(**{**self._context, **fields})

    def unbind(self: Self, *names: str) -> Self:
        return self.new(**{name: value for name, value in self._context.items() if name not in names})

    def new(self: Self, /, **fields: Any) -> Self:
        return type(self)(self._logger, fields)

    def log(self, level: int, /, event: object = "", *args: object, exc_info: Any = None, **fields: Any) -> None:
        if self._logger.isEnabledFor(level):
            message = logging.LogRecord("", level, "", 0, event, args, None).getMessage()
            self._write(level, message, {**self._context, **fields}, exc_info)

    def _write(self, level: int, message: str, fields: dict[str, Any], exc_info: Any) -> None:
        try:
            line = json.dumps({"event": message, **fields}, default=str, ensure_ascii=False)
        except (TypeError, ValueError):
            # A field with odd keys or a cycle must not fail the item that is being logged.
            line = json.dumps({"event": message, **{name: repr(value) for name, value in fields.items()}})
        self._logger.log(level, "%s", line, exc_info=exc_info)

    debug = partialmethod(log, logging.DEBUG)
    info = msg = partialmethod(log, logging.INFO)
    warning = warn = partialmethod(log, logging.WARNING)
    error = partialmethod(log, logging.ERROR)
    exception = partialmethod(log, logging.ERROR, exc_info=True)
    critical = fatal = partialmethod(log, logging.CRITICAL)


class DualLogger(StructuredLogger):
    """Logs each event twice: as plain text, and as a JSON object."""

    def _write(self, level: int, message: str, fields: dict[str, Any], exc_info: Any) -> None:
        self._logger.log(level, "%s", message)
        super()._write(level, message, fields, exc_info)
