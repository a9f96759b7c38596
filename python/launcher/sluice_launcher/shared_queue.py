"""`spider.redis`: replicas share a scrapy-redis queue that belongs to one run, and end together."""

from __future__ import annotations

import asyncio
import hashlib
import json
import logging
import os
import re
import sys
from typing import Any

from scrapy import Request, signals
from scrapy.exceptions import DontCloseSpider
from scrapy_redis.connection import get_redis_from_settings  # type: ignore[import-untyped]

from . import job, redis_client

logger = logging.getLogger("sluice")

# Above the project's and the spider's settings, and below the task's.
PRIORITY = 35
# Long enough for a failed run to be retried after a weekend.
KEEP_SECONDS = 7 * 86_400
# For a queue that was crawled to its end, so that only a late replica can still want it.
KEEP_FINISHED_SECONDS = 3600
MIN_TICK_SECONDS = 0.1
MAX_TICK_SECONDS = 1.0

# KEYS: the mark that this run is seeded, and the seeds. ARGV: the mark's life, a command, and the URLs.
SEED_ONCE = """
if redis.call('EXISTS', KEYS[1]) == 1 then return 0 end
for i = 3, #ARGV do
  if ARGV[2] == 'ZADD' then redis.call('ZADD', KEYS[2], 0, ARGV[i]) else redis.call(ARGV[2], KEYS[2], ARGV[i]) end
end
return redis.call('SET', KEYS[1], 1, 'EX', ARGV[1])
"""


def key(name: str) -> str:
    """A key that the replicas of this crawl share, and no other run, task or map of arguments."""
    crawl = job.current()
    identity = json.dumps([crawl.namespace, crawl.flow_id, crawl.task, crawl.spider, crawl.args], sort_keys=True)
    # scrapy-redis formats its keys with %, twice.
    flow_id = re.sub(r"[^\w.-]", "_", crawl.flow_id)
    return f"sluice:{flow_id}:{crawl.task}:{hashlib.sha256(identity.encode()).hexdigest()[:12]}:{name}"


def configure(settings: Any, crawl: job.Job, spec: job.Redis) -> None:
    url = os.environ.pop("SLUICE_REDIS_URL").strip()
    parameters = settings.getdict("REDIS_PARAMS")
    if "REDIS_URL" not in crawl.settings:
        redis_client.check(url, spec, parameters)
    settings["EXTENSIONS_BASE"][f"{__name__}.SharedQueue"] = 0
    ours = {
        "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
        "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
        "SCHEDULER_PERSIST": True,
        "SCHEDULER_FLUSH_ON_START": False,
        "SCHEDULER_QUEUE_KEY": key("requests"),
        "SCHEDULER_DUPEFILTER_KEY": key("dupefilter"),
        "REDIS_URL": url,
        "REDIS_PARAMS": {"redis_cls": f"{redis_client.__name__}.Client", **parameters},
    }
    settings.setdict(ours, priority=PRIORITY)


class SharedQueue:
    """Seeds the queue once, and keeps the spider open while any replica has been busy within the idle timeout.

    A busy replica renews one key that lives for the timeout, so the server's clock decides, and a replica that dies
    holds nobody up.
    """

    def __init__(self, crawler: Any, spec: job.Redis) -> None:
        self.crawler = crawler
        self.spec = spec
        self.server = get_redis_from_settings(crawler.settings)
        self.busy_key, self.seeded_key, self.own_seeds_key = key("busy"), key("seeded"), key("start_urls")
        self.queue_keys = [key("requests"), key("dupefilter"), self.own_seeds_key]
        self.max_tick = max(MIN_TICK_SECONDS, min(MAX_TICK_SECONDS, spec.idle_timeout / 4))
        self.delay = MIN_TICK_SECONDS
        self.was_busy = True
        self.timer: Any = None
        self.seed(crawler.spider or crawler.spidercls)

    @classmethod
    def from_crawler(cls, crawler: Any) -> SharedQueue:
        spec = job.current().redis
        assert spec
        queue = cls(crawler, spec)
        crawler.signals.connect(queue.spider_opened, signals.spider_opened)
        crawler.signals.connect(queue.note_work, signals.request_scheduled)
        crawler.signals.connect(queue.note_work, signals.request_left_downloader)
        crawler.signals.connect(queue.spider_idle, signals.spider_idle)
        crawler.signals.connect(queue.spider_closed, signals.spider_closed)
        return queue

    def seed(self, spider: Any) -> None:
        """Runs as the extension is built, where an error fails the crawl; in a signal it would only be logged."""
        settings = self.crawler.settings
        self.seeds_key, push, self.count_seeds = self.own_seeds_key, "RPUSH", self.server.llen
        if hasattr(spider, "redis_key"):
            pattern = spider.redis_key or settings.get("REDIS_START_URLS_KEY", "%(name)s:start_urls")
            self.seeds_key = pattern % {"name": spider.name}
            if settings.getbool("REDIS_START_URLS_AS_SET"):
                push, self.count_seeds = "SADD", self.server.scard
            elif settings.getbool("REDIS_START_URLS_AS_ZSET"):
                push, self.count_seeds = "ZADD", self.server.zcard
        self.server.eval(SEED_ONCE, 2, self.seeded_key, self.seeds_key, KEEP_SECONDS, push, *self.spec.start_urls)

    def spider_opened(self, spider: Any) -> None:
        if hasattr(spider, "max_idle_time") and "MAX_IDLE_TIME_BEFORE_CLOSE" not in job.current().settings:
            # A RedisSpider's own wait sees one replica and, at 0, never ends. Below 0 it is always over.
            spider.max_idle_time = -1
        self.schedule_tick()

    def note_work(self) -> None:
        self.was_busy = True

    def schedule_tick(self) -> None:
        reactor: Any = sys.modules.get("twisted.internet.reactor")
        call_later = reactor.callLater if reactor else asyncio.get_running_loop().call_later
        self.timer = call_later(self.delay, self.tick)

    def tick(self) -> None:
        self.schedule_tick()
        busy = self.was_busy or not self.crawler.engine.spider_is_idle()
        self.delay = MIN_TICK_SECONDS if busy else min(self.max_tick, self.delay * 2)
        if busy:
            self.say_busy()
        # Left alone, an idle engine looks at its queue every five seconds.
        engine = self.crawler.engine
        slot = getattr(engine, "_slot", None) or getattr(engine, "slot", None)
        if hasattr(slot, "nextcall"):
            slot.nextcall.schedule()  # type: ignore[union-attr]

    def say_busy(self) -> None:
        self.server.set(self.busy_key, 1, px=max(1, round(self.spec.idle_timeout * 1000)))
        self.keep(KEEP_SECONDS)
        self.was_busy = False

    def keep(self, seconds: int) -> None:
        """Called again and again, since a queue that runs empty is deleted, and comes back with no expiry."""
        with self.server.pipeline(transaction=False) as pipeline:
            for name in self.queue_keys:
                pipeline.expire(name, seconds)
            pipeline.expire(self.seeded_key, KEEP_SECONDS).execute()

    def spider_idle(self) -> None:
        try:
            for url in self.take_own_seeds():
                self.crawler.engine.crawl(Request(url))
            if self.was_busy or self.count_seeds(self.seeds_key):
                self.say_busy()
            if not self.server.exists(self.busy_key):
                return
        except Exception:
            # Scrapy would log it and close the spider as finished.
            logger.exception("Cannot tell whether the other replicas are idle")
        raise DontCloseSpider

    def take_own_seeds(self) -> list[str]:
        """The start URLs of a spider that is no RedisSpider, and so reads none itself."""
        if self.seeds_key != self.own_seeds_key:
            return []
        with self.server.pipeline() as pipeline:
            urls, _ = pipeline.lrange(self.seeds_key, 0, 99).ltrim(self.seeds_key, 100, -1).execute()
        return [url.decode() if isinstance(url, bytes) else url for url in urls]

    def spider_closed(self, reason: str) -> None:
        if self.timer:
            self.timer.cancel()
        self.keep(KEEP_FINISHED_SECONDS if reason == "finished" else KEEP_SECONDS)
