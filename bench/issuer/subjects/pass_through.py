"""A pipelet that costs nothing of its own."""

from typing import Any

from sluice import PipeletV1


class PassThrough(PipeletV1):
    def consume(self, item: dict[str, Any]) -> dict[str, Any]:
        return item
