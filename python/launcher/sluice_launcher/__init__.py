"""Runs `scrapy crawl` in an unchanged project, with its items, stats and close reason sent to the runner.

Start at `crawl`, which calls Scrapy, and `crawlers`, which attaches the rest to the job's crawler.
"""
