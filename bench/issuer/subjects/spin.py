"""A pipelet that computes in Python."""

from typing import Any

from sluice import PipeletV1


class Spin(PipeletV1):
    def consume(self, item: dict[str, Any]) -> dict[str, Any]:
        return {**item, "sum": sum(number * number for number in range(30_000))}
