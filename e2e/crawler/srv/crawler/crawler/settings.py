SPIDER_MODULES = ["crawler.spiders"]
LOG_LEVEL = "INFO"
TELNETCONSOLE_ENABLED = False
# The test site's server queues few connections.
CONCURRENT_REQUESTS = 4
