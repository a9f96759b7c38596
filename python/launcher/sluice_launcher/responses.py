"""Tells whether any crawler has had a response since the last look."""

from __future__ import annotations

import weakref
from typing import Any

from scrapy import signals

from . import timer

# The first also tells of a response that is retried or redirected, and the second of one from a cache.
SIGNALS = (signals.response_downloaded, signals.response_received)


class Responses:
    """It listens only up to the first one after each look, since a call for every response slows a fast spider."""

    def __init__(self) -> None:
        # Each with whether it is listened to.
        self.crawlers: weakref.WeakKeyDictionary[Any, bool] = weakref.WeakKeyDictionary()
        self.has_heard = False

    def watch(self, crawler: Any) -> None:
        self.crawlers[crawler] = True
        for signal in SIGNALS:
            crawler.signals.connect(self.hear, signal)

    def look(self) -> bool:
        has_heard, self.has_heard = self.has_heard, False
        for crawler, is_listened_to in list(self.crawlers.items()):
            if not is_listened_to:
                self.watch(crawler)
        return has_heard

    def hear(self, sender: Any) -> None:
        self.has_heard = True
        # Not now: a receiver that leaves while a signal is sent makes it skip the next one.
        timer.call_later(0, lambda: self.rest(sender))

    def rest(self, crawler: Any) -> None:
        if self.has_heard and self.crawlers.get(crawler):
            self.crawlers[crawler] = False
            for signal in SIGNALS:
                crawler.signals.disconnect(self.hear, signal)
