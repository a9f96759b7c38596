"""Crawls one category of the shop: scrapy crawl products -a site=http://127.0.0.1:8000 -a category=garden"""

from collections.abc import AsyncIterator, Iterator
from typing import Any

import scrapy
from scrapy.exceptions import CloseSpider
from scrapy.http import TextResponse
from twisted.python.failure import Failure


class ProductsSpider(scrapy.Spider):
    name = "products"
    site = "http://127.0.0.1:8000"
    category = "kitchen"

    async def start(self) -> AsyncIterator[scrapy.Request]:
        yield scrapy.Request(f"{self.site}/category/{self.category}/1", self.parse_listing, errback=self.give_up)

    def parse_listing(self, response: TextResponse) -> Iterator[scrapy.Request]:
        yield from response.follow_all(css="a.product", callback=self.parse_product)
        yield from response.follow_all(css="a.next", callback=self.parse_listing)

    def parse_product(self, response: TextResponse) -> Iterator[dict[str, Any]]:
        yield {
            "sku": response.css(".sku::text").get(),
            "name": response.css("h1::text").get(),
            "price": float(response.css(".price::text").get("nan")),
            "categories": response.css("a.category::text").getall(),
            "url": response.url,
        }

    def give_up(self, failure: Failure) -> None:
        """Scrapy calls a crawl finished even if its first page failed. The close reason is the job's outcome."""
        self.logger.error("The shop at %s cannot be crawled: %s", self.site, failure.getErrorMessage())
        raise CloseSpider("site_down")
