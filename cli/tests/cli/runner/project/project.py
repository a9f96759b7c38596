"""A Scrapy project in one module, with feeds, an extension and a pipeline of its own. Its pages are data: URLs."""

import dataclasses
import datetime
import decimal
import os
import signal
import time
from pathlib import Path

import redis
import scrapy
from scrapy.exceptions import CloseSpider
from scrapy_redis.spiders import RedisSpider
from scrapy_redis.stats import RedisStatsCollector

SPIDER_MODULES = ["project"]
FEEDS = {"own-feed.jl": {"format": "jsonlines"}}
EXTENSIONS = {"project.Extension": 1}
ITEM_PIPELINES = {"project.Pipeline": 1}
TELNETCONSOLE_ENABLED = False
LOG_LEVEL = "INFO"


class Extension:
    def __init__(self):
        print("own extension")


class Pipeline:
    def process_item(self, item, spider=None):
        return {**item, "piped": True} if isinstance(item, dict) and "shelf" in item else item


class Unreachable:
    def open_spider(self, spider=None):
        raise OSError("the database is down")


class Book(scrapy.Item):
    title = scrapy.Field(serializer=str.upper)


@dataclasses.dataclass
class Price:
    amount: decimal.Decimal


class Base(scrapy.Spider):
    start_urls = ("data:,",)


class Books(Base):
    name = "books"
    canonical_name = "library"

    def parse(self, response):
        self.crawler.stats.set_value("odd", float("nan"))
        yield {"shelf": self.shelf, "setting": self.settings["COLOUR"], "extra": self.extra}
        yield Book(title="käse")
        yield Price(decimal.Decimal("1.10"))
        yield {"day": datetime.date(2026, 1, 31), "set": {1}, "nested": Book(title="a"), "lone": "\ud800"}
        yield {"bytes": b"\xff"}


class Configured(Base):
    name = "configured"

    def parse(self, response):
        codes, shops = self.settings.getlist("RETRY_HTTP_CODES"), self.settings.getlist("SHOPS")
        yield {"codes": codes, "shops": shops, "map": self.settings.getdict("MAP"), "last": self.settings["LAST"]}


class Banned(Base):
    name = "banned"

    def parse(self, response):
        raise CloseSpider("banned")


class Endless(Base):
    name = "endless"

    def parse(self, response):
        time.sleep(0.05)
        yield {"url": response.url}
        yield scrapy.Request(response.url, dont_filter=True)


class Killed(Base):
    name = "killed"

    @classmethod
    def from_crawler(cls, crawler):
        spider = super().from_crawler(crawler)
        crawler.signals.connect(spider.die, scrapy.signals.spider_idle)
        return spider

    def parse(self, response):
        return ({"id": number} for number in range(30_000))

    def die(self):
        os.kill(os.getpid(), signal.SIGKILL)


class Crashes(Base):
    name = "crashes"

    def __init__(self):
        raise ValueError("no shelf was given")


class Links:
    """Page N links to 2N and 2N+1 below 32, and back to 2. Page 3 repeats until there is a file `go`.

    With a file `die`, page 3 kills the process.
    """

    def parse(self, response):
        page = int(response.text)
        if page == 3 and Path("die").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        yield {"page": page}
        if page == 3 and not Path("go").exists():
            print("waiting at page 3")
            time.sleep(0.1)
            yield scrapy.Request(response.url, dont_filter=True, priority=-1)
        elif page < 16:
            yield from (scrapy.Request(f"data:,{link}") for link in (2 * page, 2 * page + 1, 2))


class Frontier(Links, RedisSpider):
    name = "frontier"


class Plain(Links, scrapy.Spider):
    name = "plain"


class Gated(scrapy.Spider):
    """Is sent back to its first page, as by a gate that sets a cookie."""

    name = "gated"
    visits = 0

    def parse(self, response):
        self.visits += 1
        yield scrapy.Request(response.url) if self.visits == 1 else {"visits": self.visits}


class Connected(RedisSpider):
    name = "connected"

    def parse(self, response):
        pool, client = self.server.connection_pool, self.server.client_info()
        yield {
            "connections": pool.max_connections,
            "timeout": int(pool.connection_kwargs["socket_timeout"]),
            "retries": pool.connection_kwargs["retry"].get_retries(),
            "protocol": int(client["resp"]),
            "name": client["name"],
            "db": client["db"],
        }


class Tidy(RedisSpider):
    """Keeps something in Redis for as long as the project's queue would stay there."""

    name = "tidy"

    def parse(self, response):
        yield {"visits": self.server.incr("visits")}

    def closed(self, reason):
        if not self.settings.getbool("SCHEDULER_PERSIST"):
            self.server.delete("visits")


class Helped(scrapy.Spider):
    name = "helped"

    async def parse(self, response):
        settings = self.settings.copy()
        settings.frozen = False
        runner = scrapy.crawler.AsyncCrawlerRunner(settings)
        helper = runner.create_crawler(Configured)
        await runner.crawl(helper)
        yield {"helper": helper.settings["SCHEDULER"]}


class OwnClient(redis.Redis):
    @classmethod
    def from_url(cls, url, **parameters):
        return super().from_url(url, client_name="own", **parameters)


class StatsInRedis(RedisStatsCollector):
    """scrapy-redis's collector, with the signatures that the newest Scrapy calls."""

    def open_spider(self, spider=None):
        super().open_spider(spider)

    def close_spider(self, spider=None, reason=None):
        super().close_spider(spider, reason)

    def set_value(self, key, value, spider=None):
        super().set_value(key, str(value) if value is None else value, spider)
