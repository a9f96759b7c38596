"""Runs a Python pipelet as a program that speaks the line protocol in docs/pipelets.md."""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import importlib
import inspect
import io
import json
import logging
import os
import sys
import threading
import traceback
from typing import Any, Iterable

from sluice import _loading
from sluice._calls import Method, methods
from sluice._codec import Codec
from sluice._pipelet import defines

# A call that makes more than this answers in several lines, so that a generator is never held whole.
_REPLY_BYTES = 256 << 10


class Host:
    def __init__(self, target: str) -> None:
        self._target = target
        # The protocol moves to descriptors of its own. Whatever the pipelet, a C library or a subprocess prints goes
        # to the log, and whatever reads standard input finds it empty.
        self._requests = os.fdopen(os.dup(0), "rb", buffering=1 << 16)
        self._replies = os.fdopen(os.dup(1), "wb")
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self._reading = threading.Lock()
        self._writing = threading.Lock()
        self._methods: dict[str, Method] = {"describe": self._describe, "init": self._init}
        self._threads: list[threading.Thread] = []
        self._facts = b""

    def serve(self) -> None:
        self._answer_requests()
        for thread in self._threads:
            thread.join()

    def _answer_requests(self) -> None:
        codec = Codec()
        while True:
            with self._reading:
                line = self._requests.readline()
            if not line.endswith(b"\n"):
                return
            # Cut from the text, so that even an item which Python cannot parse gets its answer.
            head = b'{"reply"' + line[line.index(b":") : line.index(b",") + 1]
            try:
                request = codec.read(line)
                made: list[bytes] = []
                size = 0
                for item in self._methods[request["method"]](request):
                    if size > _REPLY_BYTES:
                        self._reply(b'%b"more":true,"items":[%b]}\n' % (head, b",".join(made)))
                        made, size = [], 0
                    text = codec.write(item)
                    made.append(text)
                    size += len(text)
                reply = b'%b%b"items":[%b]}\n' % (head, self._facts, b",".join(made))
            except BaseException as error:  # sys.exit() in a pipelet fails its item as any exception does.
                reply = b'%b"error":%b}\n' % (head, json.dumps(_explain(error)).encode())
            self._facts = b""
            self._reply(reply)

    def _reply(self, line: bytes) -> None:
        # Never held back: if the next call kills the process, the issuer must know that this one did not.
        with self._writing:
            self._replies.write(line)
            self._replies.flush()

    def _describe(self, request: Any) -> Iterable[Any]:
        cls = self._class = _loading.find(self._target)
        facts = {
            "description": inspect.cleandoc(cls.__doc__ or sys.modules[cls.__module__].__doc__ or ""),
            "arguments": _loading.arguments(cls),
            "batches": defines(cls, "consume_multiple"),
            "inputs": defines(cls, "start_input") or defines(cls, "end_input"),
            "queues": True,
        }
        self._facts = Codec().write(facts)[1:-1] + b","
        return ()

    def _init(self, request: Any) -> Iterable[Any]:
        self._methods = methods(_loading.instantiate(self._class, request["config"], request["files"]))
        # What was loaded at start need not be searched for garbage again and again.
        gc.freeze()
        # The main thread is one of them, so with one thread a pipelet may use signals and SQLite.
        for _ in range(request["threads"] - 1):
            thread = threading.Thread(target=self._answer_requests, daemon=True)
            thread.start()
            self._threads.append(thread)
        return ()


def _explain(error: BaseException) -> str:
    """The traceback, from the first frame that is the pipelet's own."""
    if isinstance(error, _loading.NotAPipelet):
        return str(error)
    ours = (os.path.dirname(__file__), os.path.dirname(json.__file__), os.path.dirname(importlib.__file__), "<frozen")
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_code.co_filename.startswith(ours):
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames, chain=frames is not None))
    return text.rstrip().encode("utf-8", "backslashreplace").decode()


class _LevelOnEachLine(logging.Formatter):
    """The issuer logs line by line, so each line of a traceback needs its level too."""

    def format(self, record: logging.LogRecord) -> str:
        level = logging.getLevelName(min(max(record.levelno // 10 * 10, logging.DEBUG), logging.ERROR))
        return "\n".join(f"{level} {line}" for line in super().format(record).split("\n"))


def main() -> None:
    host = Host(sys.argv.pop(1))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    faulthandler.enable()
    handler = logging.StreamHandler()
    handler.setFormatter(_LevelOnEachLine("%(name)s: %(message)s"))
    logging.basicConfig(level="DEBUG" if os.environ.get("SLUICE_PIPELET_DEBUG") else "INFO", handlers=[handler])
    # Items may be nested more deeply than Python's usual limit lets it write them.
    sys.setrecursionlimit(5000)
    sys.path.insert(1, os.getcwd())
    with contextlib.suppress(BrokenPipeError):
        host.serve()
