"""A pipelet that blocks, as on a network call."""

import time
from typing import Any

from sluice import PipeletV1


class Sleep(PipeletV1):
    def consume(self, item: dict[str, Any]) -> dict[str, Any]:
        time.sleep(0.1)
        return item
