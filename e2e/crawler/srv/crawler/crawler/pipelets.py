"""A pipelet that gives each page the field that its consumer dedupes by."""

from typing import Any
from urllib.parse import urlsplit

from squirro.sdk import PipeletV1


class AddPath(PipeletV1):
    def consume(self, item: dict[str, Any]) -> dict[str, Any]:
        item["path"] = urlsplit(item["url"]).path
        return item
