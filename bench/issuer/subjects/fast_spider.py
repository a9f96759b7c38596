"""A project in one module. Its pages are data: URLs and it parses none, so only Scrapy's own work is left."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

import scrapy

SPIDER_MODULES = ["fast_spider"]
LOG_LEVEL = "INFO"
TELNETCONSOLE_ENABLED = False
FEED_EXPORT_ENCODING = "utf-8"


class Fast(scrapy.Spider):
    name = "fast"
    pages: str
    per_page: str

    async def start(self) -> AsyncIterator[scrapy.Request]:
        for page in range(int(self.pages)):
            yield scrapy.Request(f"data:,{page}")

    def parse(self, response: scrapy.http.Response) -> Iterator[dict[str, Any]]:
        first = int(response.body) * int(self.per_page)
        for sku in range(first, first + int(self.per_page)):
            yield {
                "sku": sku,
                "url": f"https://shop.example/products/{sku}",
                "title": f"Stehlampe für drinnen, Modell {sku}",
                "price": sku % 9000 / 100,
                "in_stock": sku % 7 > 0,
                "tags": ["light", "home"],
                "description": "A lamp with a linen shade and an oak stand. " * 8,
            }
