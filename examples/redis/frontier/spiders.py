"""Fetches the pages that it is given. It follows no link itself: the consumer decides what comes next."""

from collections.abc import Iterator
from typing import Any

from scrapy.http import TextResponse
from scrapy_redis.spiders import RedisSpider


class PagesSpider(RedisSpider):
    name = "pages"

    def parse(self, response: TextResponse) -> Iterator[dict[str, Any]]:
        yield {
            "url": response.url,
            "title": response.css("h1::text").get(),
            "sku": response.css(".sku::text").get(),
            "links": [{"url": response.urljoin(link)} for link in response.css("a::attr(href)").getall()],
        }
