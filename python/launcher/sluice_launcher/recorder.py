"""Hands the items, stats and close reason of the job's crawlers to the runner."""

from __future__ import annotations

import contextlib
import datetime
import logging
import math
import os
import time
from typing import Any

from scrapy import signals
from scrapy.exporters import JsonLinesItemExporter

from . import timer
from .job import Job, describe
from .responses import Responses

logger = logging.getLogger("sluice")

# Well under any stallTimeout.
COUNTS_SECONDS = 0.25
STATS_SECONDS = 5
# A broad crawl may count by domain, and the stats are rewritten with every heartbeat.
MAX_STATS = 1000
MAX_STAT_LENGTH = 1000


class Recorder:
    def __init__(self, job: Job) -> None:
        self.progress, self.checked_stats = job.progress, job.checked_stats
        self.file = open(os.environ["SLUICE_ITEMS_FILE"], "ab")  # noqa: SIM115 (it is open for the whole crawl)
        self.as_text = JsonLinesItemExporter(self.file, encoding="utf-8")  # type: ignore[arg-type, unused-ignore]
        self.escaped = JsonLinesItemExporter(self.file)  # type: ignore[arg-type, unused-ignore]
        # By these the runner tells a slow crawl from one that has stalled.
        self.counts = {"responses": 0, "items": 0}
        self.responses = Responses()
        self.open_crawlers: list[Any] = []
        self.stats: dict[Any, dict[str, Any]] = {}
        self.stats_saved = time.monotonic()
        self.timer: Any = None

    def record(self, crawler: Any) -> None:
        crawler.signals.connect(self.spider_opened, signals.spider_opened)
        crawler.signals.connect(self.item_scraped, signals.item_scraped)
        crawler.signals.connect(self.spider_error, signals.spider_error)

    def spider_opened(self, sender: Any, spider: Any) -> None:
        # Not before, since Scrapy also closes a spider that never opened. And so these come after the extensions'.
        sender.signals.connect(self.spider_closed, signals.spider_closed)
        sender.signals.connect(self.save_stats, signals.engine_stopped)
        self.open_crawlers.append(sender)
        if "classes" not in self.progress.fields:
            name = getattr(spider, "canonical_name", None)
            classes = [f"{base.__module__}.{base.__qualname__}" for base in type(spider).__mro__ if base is not object]
            self.progress.update(canonicalName=name if name and isinstance(name, str) else None, classes=classes)
        self.timer = self.timer or timer.call_later(COUNTS_SECONDS, self.tick)

    def item_scraped(self, sender: Any, item: Any) -> None:
        self.counts["items"] += 1
        try:
            self.export(sender, item)
            self.file.flush()
        except OSError as error:
            self.progress.fail(f"an item could not be written: {error}")
            raise

    def export(self, crawler: Any, item: Any) -> None:
        try:
            try:
                if type(item) is dict:  # It has no serializers, and looking for them takes longer than encoding it.
                    self.file.write(f"{self.as_text.encoder.encode(item)}\n".encode())
                else:
                    self.as_text.export_item(item)
            except UnicodeEncodeError:  # a lone surrogate
                self.escaped.export_item(item)
        except OSError:
            raise
        except Exception as error:
            # Not JSON on purpose: the issuer that reads it sets it aside, where it is counted and can be looked at.
            logger.exception("An item cannot be written as JSON, and will be among its reader's rejects")
            crawler.stats.inc_value("sluice/items_not_json")
            self.file.write(f"not JSON {(error, item)!a}".replace("\n", " ").encode() + b"\n")

    def stored_items(self) -> int:
        """How many the runner has put in storage."""
        try:
            return int(self.progress.path.with_name("stored.txt").read_text(encoding="ascii"))
        except (FileNotFoundError, ValueError):
            return 0

    def spider_error(self, failure: Any, response: Any) -> None:
        # With no response it is an error in `start()`, for which Scrapy will close the spider with `start_error`.
        if response is None and not self.progress.has_failed:
            self.progress.update(message=f"the spider could not start: {describe(failure.value)}")

    def spider_closed(self, sender: Any, reason: Any) -> None:
        self.open_crawlers.remove(sender)
        if self.timer and not self.open_crawlers:
            self.timer.cancel()
            self.timer = None
        self.progress.close(str(reason).strip() or "cancelled")
        self.save_stats(sender)

    def tick(self) -> None:
        self.timer = timer.call_later(COUNTS_SECONDS, self.tick)
        self.counts["responses"] += self.responses.look()
        if time.monotonic() - self.stats_saved >= STATS_SECONDS:
            for crawler in self.open_crawlers:
                self.save_stats(crawler)
        elif any(self.progress.fields.get(name) != count for name, count in self.counts.items()):
            self.progress.update(**self.counts)

    def save_stats(self, sender: Any) -> None:
        self.stats_saved = time.monotonic()
        # A collector that keeps its stats in Redis deletes them as the spider closes.
        self.stats[sender] = read_stats(sender.stats) or self.stats.get(sender, {})
        stats = total(list(self.stats.values()))
        kept = {*sorted(stats, key=len)[:MAX_STATS], *(name for name in self.checked_stats if name in stats)}
        self.progress.update(stats={name: plain(stats[name]) for name in sorted(kept)}, **self.counts)


def read_stats(collector: Any) -> dict[str, Any]:
    """scrapy-redis's collector lists its stats as text, though the spider gets numbers from it."""
    stats = dict(collector.get_stats())
    if not hasattr(collector, "stats_key"):
        return {str(name): value for name, value in stats.items()}
    return {text(name): number_or_text(text(value)) for name, value in stats.items()}


def text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def number_or_text(value: str) -> Any:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(value)
    return value


def total(crawlers: list[dict[str, Any]]) -> dict[str, Any]:
    """Of several crawlers' stats, counts add up. Of anything else the last value stands."""
    stats: dict[str, Any] = {}
    for own in crawlers:
        for name, value in own.items():
            is_count = type(value) is int and type(stats.get(name)) is int and not name.startswith("memusage/")
            combine = max if name.endswith("max") else sum
            stats[name] = combine((stats[name], value)) if is_count else value
    return stats


def plain(value: Any) -> Any:
    """A stat as JSON can hold it."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int):
        return value
    return value.isoformat() if isinstance(value, datetime.date) else str(value)[:MAX_STAT_LENGTH]
