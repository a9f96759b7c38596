"""A spider that downloads nothing and yields a file's items, and its project's settings."""

import json
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

import scrapy
from scrapy.http import Response

SPIDER_MODULES = ["corpus_spider"]
LOG_LEVEL = "INFO"
TELNETCONSOLE_ENABLED = False


class CorpusSpider(scrapy.Spider):
    name = "corpus"
    path: str

    async def start(self) -> AsyncIterator[scrapy.Request]:
        yield scrapy.Request("data:,")

    def parse(self, response: Response) -> Iterator[Any]:
        with Path(self.path).open(encoding="utf-8") as lines:
            yield from map(json.loads, lines)
