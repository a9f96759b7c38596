"""A pipelet in Python."""

from __future__ import annotations

import json
import re
from typing import Any

from sluice import Item, PipeletV1, require


@require("files", "log")
class Price(PipeletV1):
    """Turns a price as a page shows it, such as "£51.77", into a number in one currency."""

    @staticmethod
    def getArguments() -> list[dict[str, Any]]:
        return [
            {"name": "field", "type": "string", "default": "price", "help": "The field that holds the price"},
            {"name": "into", "type": "string", "required": True, "help": "A currency's sign in rates.json"},
        ]

    def __init__(self, config: dict[str, Any]) -> None:
        self.field, self.into = config["field"], config["into"]
        with self.files.get_file("rates.json") as rates:
            self.rates = json.load(rates)

    def consume(self, item: Item) -> Item | None:
        found = re.fullmatch(r"(\D)([\d.]+)", item.get(self.field, ""))
        if found is None:
            self.slog.info("no price", title=item.get("title"))
            return None
        sign, amount = found.groups()
        item[self.field] = round(float(amount) * self.rates[sign] / self.rates[self.into], 2)
        item["currency"] = self.into
        return item
