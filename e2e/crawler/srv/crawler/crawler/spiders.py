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


class FrontierSpider(RedisSpider):
    """Follows no link itself: it fetches only what it is seeded with."""

    name = "frontier"

    def parse(self, response: Response) -> Iterator[Any]:
        yield {"url": response.url, "links": links(response)}
