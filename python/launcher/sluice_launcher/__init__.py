"""Runs `scrapy crawl` in an unchanged project, with its items, stats and close reason sent to the runner."""
