"""The extension that hands a spider's items, stats and close reason to the runner."""

from __future__ import annotations

import datetime
import logging
import math
import os
import threading
import time
from typing import Any

from scrapy import signals
from scrapy.exporters import JsonLinesItemExporter

from . import job

logger = logging.getLogger("sluice")

STATS_SECONDS = 5
# Well under any stallTimeout.
RESPONSES_SECONDS = 0.25
# A broad crawl may count by domain, and the stats are rewritten with every heartbeat.
MAX_STATS = 1000
MAX_STAT_LENGTH = 1000


class Recorder:
    def __init__(self, crawler: Any) -> None:
        self.crawler = crawler
        self.progress = job.current().progress
        self.file = open(os.environ["SLUICE_ITEMS_FILE"], "ab")  # noqa: SIM115 (it is open for the whole crawl)
        self.as_text = JsonLinesItemExporter(self.file, encoding="utf-8")  # type: ignore[arg-type, unused-ignore]
        self.escaped = JsonLinesItemExporter(self.file)  # type: ignore[arg-type, unused-ignore]
        self.opened = False
        self.responses = 0
        self.closed = threading.Event()
        self.reporter = threading.Thread(target=self.report_stats, daemon=True)

    @classmethod
    def from_crawler(cls, crawler: Any) -> Recorder:
        recorder = cls(crawler)
        crawler.signals.connect(recorder.spider_opened, signals.spider_opened)
        crawler.signals.connect(recorder.item_scraped, signals.item_scraped)
        # The first also tells of a response that is retried or redirected, and the second of one from a cache.
        crawler.signals.connect(recorder.count_response, signals.response_downloaded)
        crawler.signals.connect(recorder.count_response, signals.response_received)
        crawler.signals.connect(recorder.spider_closed, signals.spider_closed)
        crawler.signals.connect(recorder.save_stats, signals.engine_stopped)
        return recorder

    def spider_opened(self, spider: Any) -> None:
        name = getattr(spider, "canonical_name", None)
        classes = [f"{base.__module__}.{base.__qualname__}" for base in type(spider).__mro__ if base is not object]
        self.progress.update(canonicalName=name if name and isinstance(name, str) else None, classes=classes)
        self.opened = True
        self.reporter.start()

    def count_response(self) -> None:
        self.responses += 1

    def item_scraped(self, item: Any) -> None:
        try:
            self.export(item)
            self.file.flush()
        except OSError as error:
            self.progress.end("failed", f"an item could not be written: {error}")
            raise

    def export(self, item: Any) -> None:
        try:
            try:
                self.as_text.export_item(item)
            except UnicodeEncodeError:  # a lone surrogate
                self.escaped.export_item(item)
        except OSError:
            raise
        except Exception as error:
            # Not JSON on purpose: the issuer that reads it sets it aside, where it is counted and can be looked at.
            logger.exception("An item cannot be written as JSON, and will be among its reader's rejects")
            self.crawler.stats.inc_value("sluice/items_not_json")
            self.file.write(f"not JSON {(error, item)!a}".replace("\n", " ").encode() + b"\n")

    def spider_closed(self, reason: Any) -> None:
        self.closed.set()
        # Scrapy also closes a spider that never opened, as "shutdown".
        if not self.opened:
            return
        self.reporter.join()
        self.save_stats()
        self.progress.end(str(reason).strip() or "cancelled")

    def report_stats(self) -> None:
        told, saved = 0, time.monotonic()
        while not self.closed.wait(RESPONSES_SECONDS):
            if self.responses != told:
                told = self.responses
                self.progress.update(responses=told)
            if time.monotonic() - saved >= STATS_SECONDS:
                saved = time.monotonic()
                self.save_stats()

    def save_stats(self) -> None:
        stats = {str(name): value for name, value in dict(self.crawler.stats.get_stats()).items()}
        kept = {*sorted(stats, key=len)[:MAX_STATS], *(name for name in job.current().checked_stats if name in stats)}
        self.progress.update(stats={name: plain(stats[name]) for name in sorted(kept)})


def plain(value: Any) -> Any:
    """A stat as JSON can hold it."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int):
        return value
    return value.isoformat() if isinstance(value, datetime.date) else str(value)[:MAX_STAT_LENGTH]
