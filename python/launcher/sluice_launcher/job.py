"""What the runner asks for, and what it is told."""

from __future__ import annotations

import json
import os
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# Of the settings that `spider.redis` makes: above the project's and the spider's, and below the task's.
REDIS_PRIORITY = 35


@dataclass(frozen=True)
class Redis:
    """`spider.redis`, with its times in seconds."""

    url: str = field(repr=False)
    protocol: int
    max_connections: int
    timeout: float
    # Those of the three above that the task sets. The others are defaults, which REDIS_PARAMS overrides.
    explicit: list[str]
    idle_timeout: float
    min_backoff: float
    max_backoff: float
    backoff_factor: float
    start_urls: list[str]


@dataclass
class Progress:
    """The file that the runner reads. It is replaced whole, so that the runner never sees half of it."""

    path: Path
    fields: dict[str, Any] = field(default_factory=dict)
    lock: threading.RLock = field(default_factory=threading.RLock)
    has_failed: bool = False

    def update(self, **fields: Any) -> None:
        with self.lock:
            self.fields.update(fields)
            partial = self.path.with_suffix(".partial")
            partial.write_text(json.dumps(self.fields, ensure_ascii=False), encoding="utf-8", errors="replace")
            partial.replace(self.path)

    def close(self, reason: str) -> None:
        """No close reason hides a failure, or another crawler's reason for not finishing."""
        with self.lock:
            if self.fields.get("outcome") in (None, "finished"):
                self.update(outcome=reason)

    def fail(self, message: str) -> None:
        """The first failure stands, since the others follow from it."""
        with self.lock:
            if not self.has_failed:
                self.has_failed = True
                self.update(outcome="failed", message=message)


@dataclass(frozen=True)
class Job:
    namespace: str
    flow_id: str
    task: str
    part: int
    # From 0. It rises when `--from-task` reruns the task.
    task_pass: int
    spider: str
    args: dict[str, str]
    settings: dict[str, Any]
    extra_args: list[str]
    # The stats that `checks` reads, which are kept however many there are.
    checked_stats: list[str]
    # A line of `[URL, ITEM]` for each item of the input, with `spider.startUrl`.
    start_urls_file: str | None
    redis: Redis | None
    progress: Progress


class StartError(Exception):
    """The crawl cannot start. The message names the cause and the way out."""


def load(path: str, progress: str) -> Job:
    fields = json.loads(Path(path).read_text(encoding="utf-8"))
    redis = fields.pop("redis")
    if redis:
        redis = Redis(**redis, url=os.environ.pop("SLUICE_REDIS_URL").strip())
    return Job(**fields, redis=redis, progress=Progress(Path(progress)))


def describe(error: BaseException) -> str:
    """An error in a line. Scrapy can fail again as it cleans up, so the error that it was handling is named too."""
    if isinstance(error, StartError):
        return str(error)
    text = f"{type(error).__name__}: {error}"
    earlier = None if error.__suppress_context__ else error.__context__
    if not isinstance(earlier, Exception) or isinstance(earlier, StopIteration):
        return text
    return f"{text}, after {describe(earlier)}" if str(error) else describe(earlier)
