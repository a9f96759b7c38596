"""A `crawl` command that builds its own process, from settings that it loads itself."""

import project
from scrapy.commands.crawl import Command as Crawl
from scrapy.crawler import CrawlerProcess
from scrapy.utils.project import get_project_settings

SPIDERS = {"configured": [project.Banned, "configured", "configured"], "all": ["banned", "configured"], "nothing": []}


class Command(Crawl):
    def run(self, args, opts):
        process = CrawlerProcess(get_project_settings())
        for spider in SPIDERS[args[0]]:
            process.crawl(spider)
        process.start()
