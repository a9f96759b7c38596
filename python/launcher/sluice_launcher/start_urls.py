"""`spider.startUrl`: each item of the part's input is a start request, in place of the spider's own."""

from __future__ import annotations

import json
import logging
from collections.abc import AsyncIterator, Iterator
from typing import Any
from urllib.parse import urlsplit

import scrapy

from .job import Job

logger = logging.getLogger("sluice")

MAX_FIELDS_NAMED = 20


class StartUrls:
    def __init__(self, job: Job, path: str) -> None:
        self.job, self.path = job, path

    def attach(self, crawler: Any) -> None:
        spider = crawler.spider

        async def start() -> AsyncIterator[scrapy.Request]:
            for request in self.requests(crawler):
                yield request

        # Scrapy calls the first since 2.13, and the second before that, or for an older middleware.
        spider.start = start
        spider.start_requests = lambda: self.requests(crawler)

    def requests(self, crawler: Any) -> Iterator[scrapy.Request]:
        """They are unfiltered, as those of `start_urls` are, since two items may have one URL."""
        schemes = {scheme for scheme, handler in crawler.settings.getwithbase("DOWNLOAD_HANDLERS").items() if handler}
        good = bad = 0
        first_bad: tuple[str, dict[str, Any]] = ("", {})
        with open(self.path, "rb") as lines:
            for url, item in map(json.loads, lines):
                try:
                    request = scrapy.Request(fetchable(url, schemes), meta={"input": item}, dont_filter=True)
                except ValueError as error:
                    fault = f"{json.dumps(url, ensure_ascii=False):.200} ({error})"
                    logger.warning("The start URL %s is skipped. Its item is %.500r", fault, item)
                    crawler.stats.inc_value("sluice/bad_start_urls")
                    bad, first_bad = bad + 1, first_bad if bad else (fault, item)
                    # It is written with the next counts, or as the spider closes.
                    self.job.progress.fields["badStartUrls"] = {"count": bad, "first": first_bad[0]}
                    continue
                good += 1
                yield request
        if bad and not good:
            self.job.progress.fail(self.no_url(*first_bad))

    def no_url(self, fault: str, item: dict[str, Any]) -> str:
        fields = ", ".join(json.dumps(name, ensure_ascii=False) for name in list(item)[:MAX_FIELDS_NAMED])
        return (
            f"no item gives a start URL: the first gives {fault}. The items have the fields {fields}; name the right "
            f"one in startUrl, or mend the input and rerun with --from-task {self.job.task}"
        )


def fetchable(url: Any, schemes: set[str]) -> str:
    if not isinstance(url, str):
        raise ValueError("it is missing" if url is None else "it is not text")
    parts = urlsplit(url.strip())
    if parts.scheme not in schemes:
        raise ValueError("it does not start with http:// or https://")
    if parts.scheme in ("http", "https") and (not parts.hostname or " " in parts.hostname or parts.port == 0):
        raise ValueError("it has no valid host")
    return url.strip()
