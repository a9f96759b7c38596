"""The Scrapy project that the end-to-end tests run."""
