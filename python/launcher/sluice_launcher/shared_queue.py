"""`spider.redis`: replicas share a scrapy-redis queue that belongs to one run, and end together."""

from __future__ import annotations

import asyncio
import hashlib
import json
import logging
import os
import re
import sys
import uuid
from collections.abc import Callable, Iterable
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

LOST = (
    "Redis has lost this run's queue, as after a restart with no persistence; "
    "give it appendonly yes and maxmemory-policy noeviction. A retry starts again from startUrls"
)

# KEYS: the mark that this run is seeded, and the seeds. ARGV: the mark's life, and the URLs.
SEED_ONCE = """
if redis.call('EXISTS', KEYS[1]) == 1 then return 0 end
for i = 2, #ARGV do redis.call('RPUSH', KEYS[2], ARGV[i]) end
redis.call('EXPIRE', KEYS[2], ARGV[1])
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


def engine_slot(crawler: Any) -> Any:
    return getattr(crawler.engine, "_slot", None) or getattr(crawler.engine, "slot", None)


def plain_request(url: bytes | str) -> Request:
    return Request(url.decode() if isinstance(url, bytes) else url)


class InFlight:
    """Keeps the requests that this part has taken in Redis until they are done, for its next attempt if it dies."""

    def __init__(self, server: Any, slot: Any) -> None:
        self.server, self.slot, self.queue = server, slot, slot.scheduler.queue
        self.key = key(f"taken:{os.environ['SLUICE_PART']}")
        self.fields: dict[str, Request] = {}
        for field, encoded in server.hgetall(self.key).items():
            self.queue.push(self.queue._decode_request(encoded))
            server.hdel(self.key, field)
        self.pop, slot.scheduler.next_request = slot.scheduler.next_request, self.take

    def take(self) -> Any:
        request = self.pop()
        if request is not None:
            field = uuid.uuid4().hex
            with self.server.pipeline() as pipeline:
                pipeline.hset(self.key, field, self.queue._encode_request(request))
                pipeline.expire(self.key, KEEP_SECONDS).execute()
            self.fields[field] = request
        return request

    def release(self) -> None:
        """The engine holds a request until its items are written and its links are queued."""
        done = [field for field, request in self.fields.items() if request not in self.slot.inprogress]
        # Once the job has given up on Redis, a request may end without its links being queued.
        if done and not redis_client.given_up.is_set():
            self.server.hdel(self.key, *done)
            for field in done:
                del self.fields[field]


class SharedQueue:
    """Seeds the queue once, and keeps the spider open while any replica has been busy within the idle timeout.

    A busy replica renews one key that lives for the timeout, so the server's clock decides, and a replica that dies
    holds nobody up.
    """

    def __init__(self, crawler: Any, spec: job.Redis) -> None:
        self.crawler = crawler
        self.spec = spec
        self.server = get_redis_from_settings(crawler.settings)
        self.busy_key, self.seeded_key, self.start_urls_key = key("busy"), key("seeded"), key("start_urls")
        self.queue_keys = [key("requests"), key("dupefilter"), self.start_urls_key]
        self.max_tick = max(MIN_TICK_SECONDS, min(MAX_TICK_SECONDS, spec.idle_timeout / 4))
        self.delay = MIN_TICK_SECONDS
        self.was_busy = True
        self.timer: Any = None
        self.in_flight: InFlight | None = None
        self.make_request: Callable[[Any], Any] = plain_request
        # Here an error fails the crawl; in a signal it would only be logged.
        self.server.eval(SEED_ONCE, 2, self.seeded_key, self.start_urls_key, KEEP_SECONDS, *spec.start_urls)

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

    def spider_opened(self, spider: Any) -> None:
        if hasattr(spider, "max_idle_time") and "MAX_IDLE_TIME_BEFORE_CLOSE" not in job.current().settings:
            # A RedisSpider's own wait sees one replica and, at 0, never ends. Below 0 it is always over.
            spider.max_idle_time = -1
        if hasattr(spider, "make_request_from_data"):
            self.make_request = spider.make_request_from_data
            spider.make_request_from_data = self.guarded
        self.schedule_tick()
        slot = engine_slot(self.crawler)
        # The task's settings may name another scheduler.
        if hasattr(getattr(slot.scheduler, "queue", None), "_encode_request"):
            try:
                self.in_flight = InFlight(self.server, slot)
            except Exception as error:
                redis_client.give_up(f"the requests that the last attempt had taken cannot be queued again: {error!r}")

    def guarded(self, seed: Any) -> Any:
        """A request, a list of them or None. Seeds leave Redis in batches, which one exception would cut short."""
        try:
            made = self.make_request(seed)
            return list(made) if isinstance(made, Iterable) else made
        except Exception:
            logger.exception("The seed %.300r makes no request, and is skipped", seed)
            self.crawler.stats.inc_value("sluice/seeds_skipped")
            return None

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
        if self.in_flight:
            self.in_flight.release()
        # Left alone, an idle engine looks at its queue every five seconds.
        slot = engine_slot(self.crawler)
        if hasattr(slot, "nextcall"):
            slot.nextcall.schedule()

    def say_busy(self) -> None:
        self.server.set(self.busy_key, 1, px=max(1, round(self.spec.idle_timeout * 1000)))
        if not self.keep(KEEP_SECONDS):
            redis_client.give_up(LOST)
        self.was_busy = False

    def keep(self, seconds: int) -> bool:
        """Called again and again, since a queue that runs empty is deleted, and comes back with no expiry.

        Gives false if the mark is gone, and so whatever else Redis held.
        """
        with self.server.pipeline(transaction=False) as pipeline:
            for name in self.queue_keys:
                pipeline.expire(name, seconds)
            return bool(pipeline.expire(self.seeded_key, KEEP_SECONDS).execute()[-1])

    def spider_idle(self, spider: Any) -> None:
        try:
            start_urls = self.take_start_urls()
            for made in filter(None, map(self.guarded, start_urls)):
                for request in made if isinstance(made, list) else [made]:
                    self.crawler.engine.crawl(request)
            if self.was_busy or start_urls or self.has_seeds(spider):
                self.say_busy()
            if not self.server.exists(self.busy_key):
                if self.server.exists(self.seeded_key):
                    return
                redis_client.give_up(LOST)
        except Exception:
            # Scrapy would log it and close the spider as finished.
            logger.exception("Cannot tell whether the other replicas are idle")
        raise DontCloseSpider

    def take_start_urls(self) -> list[Any]:
        """They are in a key of the run's, since what a run left in a RedisSpider's own key would reach the next."""
        with self.server.pipeline() as pipeline:
            urls, _ = pipeline.lrange(self.start_urls_key, 0, 99).ltrim(self.start_urls_key, 100, -1).execute()
        return list(urls)

    def has_seeds(self, spider: Any) -> bool:
        """Redis deletes a list, a set or a zset with its last member."""
        name = getattr(spider, "redis_key", None)
        return bool(name and self.server.exists(name))

    def spider_closed(self, reason: str) -> None:
        if self.timer:
            self.timer.cancel()
        if self.in_flight:
            self.in_flight.release()
        self.keep(KEEP_FINISHED_SECONDS if reason == "finished" else KEEP_SECONDS)
