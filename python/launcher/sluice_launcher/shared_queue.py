"""`spider.redis`: replicas share a scrapy-redis queue that belongs to one run, and end together."""

from __future__ import annotations

import logging
from types import SimpleNamespace
from typing import Any

from scrapy import signals
from scrapy.exceptions import DontCloseSpider
from scrapy.settings import SETTINGS_PRIORITIES, Settings
from scrapy_redis.connection import get_redis_from_settings  # type: ignore[import-untyped]

from . import job, timer
from .recorder import Recorder
from .redis_client import Clients
from .redis_errors import Guard
from .redis_keys import KEEP_FINISHED_SECONDS, KEEP_SECONDS, Keys
from .seeds import Seeds
from .taken import InFlight, push_with_fingerprint

logger = logging.getLogger("sluice")

BUSY_TICK_SECONDS = 0.1

LOST = (
    "Redis has lost this run's queue, as after a restart with no persistence; "
    "give it appendonly yes and maxmemory-policy noeviction. A retry starts again from startUrls"
)

# KEYS: the mark that this run is seeded, and the queue's keys. ARGV: their lives. Gives 0 if the mark is gone.
KEEP = """
for i = 2, #KEYS do redis.call('EXPIRE', KEYS[i], ARGV[2]) end
return redis.call('EXPIRE', KEYS[1], ARGV[1])
"""


class SharedQueue:
    """Seeds the queue once, and keeps the spider open while any replica has been busy within the idle timeout.

    A busy replica renews one key that lives for the timeout, so the server's clock decides, and a replica that dies
    holds nobody up.
    """

    def __init__(self, crawl: job.Job, spec: job.Redis, recorder: Recorder, settings: Settings, spidercls: Any) -> None:
        """Reaches the server, and changes the settings of the crawler that is about to be made."""
        self.job, self.spec, self.recorder = crawl, spec, recorder
        self.guard = Guard(crawl.progress, spec.timeout)
        settings.set("REDIS_URL", spec.url, job.REDIS_PRIORITY)
        own = settings.copy()
        own.setdict(spidercls.custom_settings or {}, "spider")
        clients = Clients(spec, self.guard, own["REDIS_URL"] or None)
        clients.install(own, Keys(crawl, is_cluster=False)("probe"))
        self.keys = Keys(crawl, clients.is_cluster)
        ours = {
            "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
            "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
            "SCHEDULER_QUEUE_KEY": self.keys("requests"),
            "SCHEDULER_DUPEFILTER_KEY": self.keys("dupefilter"),
        }
        # One replica's end must not clear the stats in Redis, and so they cannot be where the next run would find them.
        if not own.getbool("SCHEDULER_PERSIST"):
            ours["STATS_KEY"] = self.keys("stats")
        self.replaced = {name: (settings.get(name), settings.getpriority(name)) for name in ours}
        settings.setdict(ours, job.REDIS_PRIORITY)

        self.max_delay = min(spec.max_backoff, max(BUSY_TICK_SECONDS, spec.idle_timeout / 4))
        self.delay = 0.0
        self.was_busy = True
        self.timer: Any = None
        self.in_flight: InFlight | None = None

    def left_out_of(self, settings: Any) -> Any:
        """The settings for a helper spider, which would take the job's requests if it had the job's queue."""
        if not settings or settings.get("SCHEDULER_QUEUE_KEY") != self.keys("requests"):
            return settings
        settings = settings.copy() if isinstance(settings, Settings) else Settings(settings)
        settings.frozen = False
        for name, (value, priority) in self.replaced.items():
            settings.attributes.pop(name, None)
            if priority is not None:
                settings.set(name, value, priority)
        return settings

    def attach(self, crawler: Any, engine: Any) -> None:
        self.crawler, spider, guard = crawler, crawler.spider, self.guard
        self.server = get_redis_from_settings(crawler.settings)
        self.seeds = guard.vital(Seeds)(crawler, self.server, self.keys, self.job.part, self.spec.start_urls)
        guard.make_vital(spider, "fetch_data", "count_size", "schedule_next_requests")
        if hasattr(spider, "max_idle_time") and not self.is_the_tasks("MAX_IDLE_TIME_BEFORE_CLOSE"):
            # A RedisSpider's own wait sees one replica and, at 0, never ends. Below 0 it is always over.
            spider.max_idle_time = -1
        if hasattr(crawler.stats, "stats_key"):
            guard.make_vital(crawler.stats, "get_value", "set_value", "inc_value")
            if crawler.stats.stats_key == self.keys("stats"):
                crawler.stats.persist = True
        self.scheduler_cls, engine.scheduler_cls = engine.scheduler_cls, SimpleNamespace(from_crawler=self.scheduler)
        crawler.signals.connect(self.spider_opened, signals.spider_opened)
        crawler.signals.connect(self.note_work, signals.request_scheduled)
        crawler.signals.connect(self.note_work, signals.request_left_downloader)
        crawler.signals.connect(guard.on_failure, signals.item_error)
        crawler.signals.connect(guard.on_failure, signals.spider_error)

    def is_the_tasks(self, setting: str) -> bool:
        return bool((self.crawler.settings.getpriority(setting) or 0) >= SETTINGS_PRIORITIES["cmdline"])

    def scheduler(self, crawler: Any) -> Any:
        """One replica's start or end clears nothing. As settings, these would also tell the project to keep its own."""
        cls = self.scheduler_cls
        scheduler = cls.from_crawler(crawler) if hasattr(cls, "from_crawler") else cls()
        if not self.is_the_tasks("SCHEDULER_PERSIST"):
            scheduler.persist = True
        if not self.is_the_tasks("SCHEDULER_FLUSH_ON_START"):
            scheduler.flush_on_start = False
        return scheduler

    def slot(self) -> Any:
        return getattr(self.crawler.engine, "_slot", None) or getattr(self.crawler.engine, "slot", None)

    def spider_opened(self) -> None:
        # Now, so that they come after the spider's own.
        self.crawler.signals.connect(self.spider_idle, signals.spider_idle)
        self.crawler.signals.connect(self.spider_closed, signals.spider_closed)
        self.schedule_tick()
        scheduler = self.slot().scheduler
        # The task's settings may name another scheduler.
        if hasattr(getattr(scheduler, "queue", None), "_encode_request"):
            try:
                key = self.keys(f"taken:{self.job.part}")
                self.in_flight = InFlight(self.server, self.slot(), key, self.recorder)
                push_with_fingerprint(self.server, scheduler)
            except Exception as error:
                self.guard.give_up(f"the requests that the last attempt had taken cannot be queued again: {error!r}")
        self.guard.make_vital(scheduler, "enqueue_request", "next_request", "has_pending_requests")

    def note_work(self) -> None:
        self.was_busy = True

    def schedule_tick(self) -> None:
        self.timer = timer.call_later(self.delay or BUSY_TICK_SECONDS, self.guard.vital(self.tick))

    def tick(self) -> None:
        try:
            busy = self.was_busy or not self.crawler.engine.spider_is_idle()
            longer = max(self.spec.min_backoff, self.delay * self.spec.backoff_factor)
            self.delay = 0 if busy else min(self.max_delay, longer)
        finally:
            self.schedule_tick()
        if busy:
            self.say_busy()
        # Once the job has given up on Redis, a request may end without its links being queued.
        if self.in_flight and not self.guard.has_given_up:
            self.in_flight.release()
        # Left alone, an idle engine looks at its queue every five seconds.
        if hasattr(self.slot(), "nextcall"):
            self.slot().nextcall.schedule()

    def say_busy(self) -> None:
        self.server.set(self.keys("busy"), 1, px=max(1, round(self.spec.idle_timeout * 1000)))
        if not self.keep(KEEP_SECONDS):
            self.guard.give_up(LOST)
        self.was_busy = False

    def keep(self, seconds: int) -> bool:
        """Called again and again, since a queue that runs empty is deleted, and comes back with no expiry.

        Gives false if the mark is gone, and so whatever else Redis held.
        """
        keys = [self.keys(name) for name in ("seeded", "requests", "dupefilter", "start_urls", "stats")]
        return bool(self.server.eval(KEEP, len(keys), *keys, KEEP_SECONDS, seconds))

    def spider_idle(self) -> None:
        try:
            if self.guard.vital(self.is_over)():
                return
        except Exception:
            # Scrapy would log it and close the spider as finished.
            logger.exception("Cannot tell whether the other replicas are idle")
        raise DontCloseSpider

    def is_over(self) -> bool:
        if self.seeds.queue_some() or self.was_busy:
            self.say_busy()
        if self.server.exists(self.keys("busy")):
            return False
        if not self.server.exists(self.keys("seeded")):
            self.guard.give_up(LOST)
        return not self.guard.has_given_up

    def spider_closed(self, reason: str) -> None:
        self.timer.cancel()
        if self.in_flight and not self.guard.has_given_up:
            self.in_flight.release_when_stored()
        self.keep(KEEP_FINISHED_SECONDS if reason == "finished" else KEEP_SECONDS)
