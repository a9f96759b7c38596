"""A pipelet that finds a page's seeds."""

from typing import Any
from urllib.parse import urljoin

from squirro.sdk import PipeletV1


class AbsoluteLinks(PipeletV1):
    def consume(self, item: dict[str, Any]) -> dict[str, Any]:
        item["links"] = [urljoin(item["url"], href) for href in item.pop("hrefs")]
        return item
