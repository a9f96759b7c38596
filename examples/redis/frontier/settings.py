"""The scheduler, the dupefilter and the server are not named here: `spider.redis` sets them."""

BOT_NAME = "frontier"
SPIDER_MODULES = ["frontier.spiders"]
TELNETCONSOLE_ENABLED = False
LOG_LEVEL = "INFO"
