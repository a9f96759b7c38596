"""Spiders that know nothing of Sluice."""

import os
from collections.abc import AsyncIterator, Iterator
from typing import Any
from urllib.parse import urlsplit

from scrapy import Request, Spider
from scrapy.http import Response
from scrapy_redis.spiders import RedisSpider


def links(response: Response) -> list[str]:
    """The pages of the same site that this one links to."""
    targets = {href.partition("#")[0] for href in response.xpath("//a/@href").getall()}
    urls = {response.urljoin(target) for target in targets if target.endswith(".html")}
    return sorted(url for url in urls if url.startswith(os.environ["SITE"]))


class DocsSpider(Spider):
    """Follows every link, except into the section that `without` names."""

    name = "docs"
    without: str

    async def start(self) -> AsyncIterator[Request]:
        yield Request(f"{os.environ['SITE']}/index.html")

    def parse(self, response: Response) -> Iterator[Any]:
        yield {"path": urlsplit(response.url).path, "title": response.xpath("//title/text()").get()}
        for url in links(response):
            if not urlsplit(url).path.startswith(f"/{self.without}/"):
                yield Request(url)


class ShopSpider(Spider):
    """Reads the one page of a shop's products."""

    name = "shop"

    async def start(self) -> AsyncIterator[Request]:
        yield Request(f"{os.environ['SITE']}/products")

    def parse(self, response: Response) -> Iterator[Any]:
        for row in response.css("li"):
            yield {"sku": row.attrib["id"], "name": row.css("b::text").get(), "price": row.css("i::text").get()}


class FrontierSpider(RedisSpider):
    """Follows no link itself: it fetches only what it is seeded with."""

    name = "frontier"

    def parse(self, response: Response) -> Iterator[Any]:
        yield {"url": response.url, "links": links(response)}


class NewsSpider(Spider):
    """Has an item only for a page that the HTTP cache did not have, as with DeltaFetch."""

    name = "news"
    pages: str

    async def start(self) -> AsyncIterator[Request]:
        for page in range(int(self.pages)):
            yield Request(f"{os.environ['SITE']}/page.html?n={page}")

    def parse(self, response: Response) -> Iterator[Any]:
        if "cached" not in response.flags:
            yield {"path": response.url.removeprefix(os.environ["SITE"])}


class ListedSpider(Spider):
    """Fetches what its input lists. It has no middlewares but for retries, since the list is long."""

    name = "listed"
    custom_settings = {  # noqa: RUF012 (Scrapy reads it from the class)
        "DOWNLOADER_MIDDLEWARES_BASE": {"scrapy.downloadermiddlewares.retry.RetryMiddleware": 550},
        "SPIDER_MIDDLEWARES_BASE": {},
        "CONCURRENT_REQUESTS": 2,
    }

    def parse(self, response: Response) -> Iterator[Any]:
        yield {"article": response.meta["input"]["Article"], "url": response.url}
