"""What the runner asks for, and what it is told."""

from __future__ import annotations

import json
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Redis:
    """`spider.redis`, with its times in seconds and without its URL."""

    protocol: int
    max_connections: int
    timeout: float
    idle_timeout: float
    start_urls: list[str]


@dataclass
class Progress:
    """The file that the runner reads. It is replaced whole, so that the runner never sees half of it."""

    path: Path
    fields: dict[str, Any] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def update(self, **fields: Any) -> None:
        with self.lock:
            self.fields.update(fields)
            partial = self.path.with_suffix(".partial")
            partial.write_text(json.dumps(self.fields, ensure_ascii=False), encoding="utf-8", errors="replace")
            partial.replace(self.path)

    def end(self, outcome: str, message: str | None = None) -> None:
        """The first ending stands, so that no close reason hides a failure before it."""
        if "outcome" not in self.fields:
            self.update(outcome=outcome, message=message)


@dataclass(frozen=True)
class Job:
    namespace: str
    flow_id: str
    task: str
    spider: str
    args: dict[str, str]
    settings: dict[str, Any]
    extra_args: list[str]
    checked_stats: list[str]
    redis: Redis | None
    progress: Progress


class StartError(Exception):
    """The crawl cannot start. The message names the cause and the way out."""


# Scrapy builds extensions from settings, which it copies deeply and may log, so the job is not passed in those.
_loaded: list[Job] = []


def load(path: Path, progress: Path) -> Job:
    fields = json.loads(path.read_text(encoding="utf-8"))
    redis = fields.pop("redis")
    _loaded.append(Job(**fields, redis=redis and Redis(**redis), progress=Progress(progress)))
    return current()


def current() -> Job:
    return _loaded[-1]
