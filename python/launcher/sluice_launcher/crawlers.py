"""Finds the job's crawlers among all that the process makes, and attaches the launcher to those alone.

It watches the class, and adds no setting: a project's own `crawl` command may never read those that it is given, and a
helper spider may copy them.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from scrapy import signals
from scrapy.crawler import Crawler, CrawlerRunner
from scrapy.settings import SETTINGS_PRIORITIES, Settings

from . import timer
from .job import Job, StartError, describe
from .recorder import Recorder
from .start_urls import StartUrls

if TYPE_CHECKING:
    from .shared_queue import SharedQueue


class Crawlers:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.recorder = Recorder(job)
        self.queue: SharedQueue | None = None
        # The job's crawlers that have not ended.
        self.active: list[Any] = []
        self.has_met_name = False
        # While a runner makes a crawler: its spider loader, and what it was asked for.
        self.asked: tuple[Any, Any] | None = None

    def install(self) -> None:
        runner: Any = next(base for base in CrawlerRunner.__mro__ if "create_crawler" in vars(base))
        create, init = runner.create_crawler, Crawler.__init__

        @functools.wraps(create)
        def create_crawler(instance: Any, crawler_or_spidercls: Any) -> Any:
            self.asked = (instance.spider_loader, crawler_or_spidercls)
            settings = instance.settings
            # Newer versions lay the runner's settings over a crawler that is already made.
            if self.queue and isinstance(crawler_or_spidercls, Crawler):
                instance.settings = self.queue.left_out_of(settings)
            try:
                return create(instance, crawler_or_spidercls)
            finally:
                self.asked, instance.settings = None, settings

        @functools.wraps(init)
        def init_crawler(crawler: Any, spidercls: Any, settings: Any = None, *args: Any, **kwargs: Any) -> None:
            if self.belongs_to_job(spidercls):
                self.active.append(crawler)
                init(crawler, spidercls, self.job_settings(spidercls, settings), *args, **kwargs)
                self.attach(crawler)
            else:
                init(crawler, spidercls, self.queue.left_out_of(settings) if self.queue else settings, *args, **kwargs)
            # A helper's count too, since the job's spider may be waiting for it.
            self.recorder.responses.watch(crawler)

        runner.create_crawler = create_crawler
        Crawler.__init__ = init_crawler  # type: ignore[method-assign, assignment, unused-ignore]

    def belongs_to_job(self, spidercls: Any) -> bool:
        """A crawler that is made while the job's is crawling is a helper, even if it runs the same spider."""
        if self.active and timer.loop_is_running():
            return False
        loader, asked = self.asked or (None, None)
        if self.job.spider in (asked, getattr(spidercls, "name", None)):
            self.has_met_name = True
            return True
        # The project's own command may take a name, such as `all`, that stands for other spiders.
        names = loader.list() if loader and not self.has_met_name else []
        return getattr(spidercls, "name", None) in names and self.job.spider not in names

    def job_settings(self, spidercls: Any, given: Any) -> Settings:
        settings = editable_copy(given)
        for name, value in self.job.settings.items():
            if (settings.getpriority(name) or 0) < SETTINGS_PRIORITIES["cmdline"]:
                settings.set(name, value, "cmdline")
        if self.job.redis:
            from .shared_queue import SharedQueue

            if self.queue:
                raise StartError("the project's crawl command runs several crawlers, and spider.redis takes only one")
            self.queue = SharedQueue(self.job, self.job.redis, self.recorder, settings, spidercls)
        return settings

    def attach(self, crawler: Any) -> None:
        self.recorder.record(crawler)
        create_engine = crawler._create_engine

        def with_spider() -> Any:
            """The one moment, in every version, at which there is a spider and nothing has been asked of it."""
            engine = create_engine()
            if self.queue:
                self.queue.attach(crawler, engine)
            if self.job.start_urls_file:
                StartUrls(self.job, self.job.start_urls_file).attach(crawler)
            return engine

        def ended() -> None:
            self.active = [other for other in self.active if other is not crawler]

        def failed(error: BaseException) -> None:
            ended()
            self.job.progress.fail(f"the spider could not start: {describe(error)}")

        crawler._create_engine = with_spider
        crawler.signals.connect(ended, signals.engine_stopped, weak=False)
        report_errors(crawler, failed)


def editable_copy(settings: Any) -> Settings:
    copy = settings.copy() if isinstance(settings, Settings) else Settings(settings)
    copy.frozen = False
    return copy


def report_errors(crawler: Any, failed: Any) -> None:
    """Scrapy only logs an error that keeps a spider from starting."""
    crawl, crawl_async = crawler.crawl, getattr(crawler, "crawl_async", None)

    def pass_on(failure: Any) -> Any:
        failed(failure.value)
        return failure

    async def watched(*args: Any, **kwargs: Any) -> None:
        try:
            await crawl_async(*args, **kwargs)  # type: ignore[misc]
        except Exception as error:
            failed(error)
            raise

    crawler.crawl = lambda *args, **kwargs: crawl(*args, **kwargs).addErrback(pass_on)
    if crawl_async:
        crawler.crawl_async = watched
