"""Turns a shared crawl's seeds into requests: the task's `startUrls`, and what others push for a RedisSpider."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from typing import Any, Callable

import scrapy
from scrapy_redis.spiders import RedisMixin  # type: ignore[import-untyped]

from .redis_keys import KEEP_SECONDS, Keys
from .taken import Taken

logger = logging.getLogger("sluice")

BATCH = 100

# KEYS: the mark that this run is seeded, and the seeds. ARGV: the mark's life, and the URLs.
SEED_ONCE = """
if redis.call('EXISTS', KEYS[1]) == 1 then return 0 end
for i = 2, #ARGV do redis.call('RPUSH', KEYS[2], ARGV[i]) end
redis.call('EXPIRE', KEYS[2], ARGV[1])
return redis.call('SET', KEYS[1], 1, 'EX', ARGV[1])
"""


def start_request(url: bytes | str) -> scrapy.Request:
    """Unfiltered, as those of `start_urls` are, so that a redirect may lead back to it."""
    return scrapy.Request(url.decode() if isinstance(url, bytes) else url, dont_filter=True)


class Seeds:
    """`startUrls` are in a key of the run's, since what a run left in a RedisSpider's own key would reach the next."""

    def __init__(self, crawler: Any, server: Any, keys: Keys, part: int, start_urls: list[str]) -> None:
        self.crawler, self.server, spider = crawler, server, crawler.spider
        server.eval(SEED_ONCE, 2, keys("seeded"), keys("start_urls"), KEEP_SECONDS, *start_urls)
        self.start_urls = Taken(server, keys("start_urls"), keys(f"taken-start_urls:{part}"))
        self.make_request: Callable[[Any], Any] = getattr(spider, "make_request_from_data", start_request)
        if hasattr(spider, "make_request_from_data"):
            spider.make_request_from_data = self.requests_of
        pop = pop_command(spider)
        if pop:
            key = keys.beside(spider.redis_key, f"taken-seeds:{part}")
            hold_until_queued(spider, Taken(server, spider.redis_key, key), pop)

    def requests_of(self, seed: Any) -> Any:
        """A request, a list of them or None. Seeds leave Redis in batches, which one exception would cut short."""
        try:
            made = self.make_request(seed)
            return list(made) if isinstance(made, Iterable) else made
        except Exception:
            logger.exception("The seed %.300r makes no request, and is skipped", seed)
            self.crawler.stats.inc_value("sluice/seeds_skipped")
            return None

    def queue_some(self) -> bool:
        """Queues a batch of `startUrls`, and tells whether there were seeds of either kind."""
        urls = self.start_urls.take("LPOP", BATCH)
        spider = [self.crawler.spider] if scrapy.version_info < (2, 6) else []
        for made in filter(None, map(self.requests_of, urls.values())):
            for request in made if isinstance(made, list) else [made]:
                self.crawler.engine.crawl(request, *spider)
        self.start_urls.release(list(urls))
        # Redis deletes a list, a set or a zset with its last member.
        others = getattr(self.crawler.spider, "redis_key", None)
        return bool(urls or (others and self.server.exists(others)))


def pop_command(spider: Any) -> str | None:
    """The command by which a RedisSpider takes a seed, unless it has a way of its own."""
    if not isinstance(spider, RedisMixin) or type(spider).next_requests is not RedisMixin.next_requests:
        return None
    fetch = getattr(spider, "fetch_data", None)
    if fetch == getattr(spider.server, "spop", ""):
        return "SPOP"
    commands = {RedisMixin.pop_list_queue: "LPOP", RedisMixin.pop_priority_queue: "ZPOPMAX"}
    return commands.get(getattr(fetch, "__func__", None))


def hold_until_queued(spider: Any, taken: Taken, pop: str) -> None:
    own_fetch, own_next_requests = spider.fetch_data, spider.next_requests
    fetched: list[Any] = []

    def fetch_data(key: str, count: int) -> Any:
        if key != taken.source:
            return own_fetch(key, count)
        seeds = taken.take(pop, count)
        fetched.extend(seeds)
        return list(seeds.values())

    def next_requests() -> Iterator[Any]:
        fields: list[Any] = []
        for request in own_next_requests():
            # Another batch may be fetched before this one is used up.
            fields, fetched[:] = fields + fetched, []
            yield request
        fields, fetched[:] = fields + fetched, []
        taken.release(fields)

    spider.fetch_data, spider.next_requests = fetch_data, next_requests
