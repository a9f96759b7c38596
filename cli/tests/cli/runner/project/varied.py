"""A Scrapy project that uses much of Scrapy, and writes down what it sees of its process. It runs on every version."""

import dataclasses
import json
import logging
import os
import signal
import sys
import threading
from pathlib import Path

import scrapy
from scrapy.crawler import CrawlerRunner
from scrapy.exceptions import CloseSpider, DropItem, IgnoreRequest
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule


def note(name, value):
    Path("out").mkdir(exist_ok=True)
    Path("out", name).write_text(json.dumps(value, indent=1, sort_keys=True, default=str))


def process():
    return {
        "argv": [Path(sys.argv[0]).name, *sys.argv[1:]],
        "main": Path(sys.modules["__main__"].__file__).name,
        "path": [entry.replace(os.getcwd(), ".") for entry in sys.path],
        "handlers": [type(handler).__name__ for handler in logging.root.handlers],
        "level": logging.root.level,
        "threads": threading.active_count(),
        "has_reactor": "twisted.internet.reactor" in sys.modules,
        "sigterm": getattr(signal.getsignal(signal.SIGTERM), "__name__", "default"),
    }


note("at-import.json", process())
logging.basicConfig(filename="out/audit.log", level=logging.WARNING, format="%(name)s %(message)s")
logging.root.handlers[0].addFilter(logging.Filter("shop"))

SPIDER_MODULES = ["project"]
FEEDS = {
    "out/%(name)s.jl": {"format": "jsonlines", "encoding": "utf-8"},
    "out/%(name)s.csv": {"format": "csv", "fields": ["name", "price"]},
}
EXTENSIONS = {"project.Witness": 1}
ITEM_PIPELINES = {"project.Prices": 1}
DOWNLOADER_MIDDLEWARES = {"project.Gate": 1}
HTTPCACHE_ENABLED = True
CONCURRENT_REQUESTS = 1
RETRY_HTTP_CODES = [404]
TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = MEMUSAGE_ENABLED = False
LOG_LEVEL = "INFO"


class Witness:
    """Writes the stats as they are at the very end, and the settings and the process as the spider opens."""

    @classmethod
    def from_crawler(cls, crawler):
        witness = cls()
        witness.crawler = crawler
        if crawler.spidercls.name == "shop":
            crawler.signals.connect(witness.opened, scrapy.signals.spider_opened)
            crawler.signals.connect(witness.stopped, scrapy.signals.engine_stopped)
        return witness

    def opened(self):
        note("at-open.json", process())
        note("settings.json", self.crawler.settings.copy_to_dict())
        note("extensions.json", [type(extension).__name__ for extension in self.crawler.extensions.middlewares])

    def stopped(self):
        Path("stats.json").write_text(json.dumps(self.crawler.stats.get_stats(), default=str))


class Prices:
    def process_item(self, item, spider=None):
        if isinstance(item, dict) and item.get("price") == "":
            raise DropItem("no price")
        return item


class Gate:
    def process_request(self, request, spider=None):
        if "private" in request.url:
            raise IgnoreRequest


class Product(scrapy.Item):
    name = scrapy.Field(serializer=str.upper)
    price = scrapy.Field()


@dataclasses.dataclass
class Offer:
    name: str
    price: float


class Rates(scrapy.Spider):
    name = "rates"
    start_urls = ("data:,1.1",)

    def parse(self, response):
        yield {"name": "the helper's", "price": response.text}


class Shop(CrawlSpider):
    name = "shop"
    custom_settings = {"DEPTH_LIMIT": 3}  # noqa: RUF012
    rules = (Rule(LinkExtractor(), callback="product", follow=True),)

    def __init__(self, site, **arguments):
        super().__init__(start_urls=[site], **arguments)
        self.has_asked_helper = False

    @classmethod
    def from_crawler(cls, crawler, **arguments):
        spider = super().from_crawler(crawler, **arguments)
        crawler.signals.connect(spider.idle, scrapy.signals.spider_idle)
        return spider

    def product(self, response):
        name, price = response.css("h1::text").get(), response.css("b::text").get("")
        if name == "Broken":
            raise ValueError("this page cannot be read")
        if not price:
            self.logger.warning("%s has no price", name)
        yield {"name": name, "price": price, "currency": self.settings["CURRENCY"], "shelf": self.shelf}
        yield Product(name=name, price=price)
        yield Offer(name, float(price or 0))

    def idle(self):
        """Runs a helper with a copy of its own settings, waits for it, and then closes for a reason of its own."""
        if not self.has_asked_helper:
            self.has_asked_helper = True
            settings = self.settings.copy()
            settings.frozen = False
            runner = getattr(scrapy.crawler, "AsyncCrawlerRunner", CrawlerRunner)(settings)
            helper = runner.create_crawler(Rates)
            helper.signals.connect(self.helped, scrapy.signals.engine_stopped)
            self.helping = runner.crawl(helper)
        raise scrapy.exceptions.DontCloseSpider

    def helped(self):
        request = scrapy.Request("data:,", callback=self.last)
        self.crawler.engine.crawl(request, *([self] if scrapy.version_info < (2, 6) else []))

    def last(self, response):
        raise CloseSpider("sold_out")
