"""The pipelets of the tests with real pods."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from squirro.sdk import PipeletV1


class AddPath(PipeletV1):
    """Gives each page the field that its consumer dedupes by."""

    def consume(self, item: dict[str, Any]) -> dict[str, Any]:
        item["path"] = urlsplit(item["url"]).path
        return item


class CountThreads(PipeletV1):
    """Notes how many CPU threads the issuer that started it has."""

    def consume(self, item: dict[str, Any]) -> dict[str, Any]:
        names = [path.read_text().strip() for path in Path(f"/proc/{os.getppid()}/task").glob("*/comm")]
        return {**item, "cpu_threads": names.count("sluice-cpu")}
