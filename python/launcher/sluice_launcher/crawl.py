"""Calls Scrapy's own entry point, with one more extension among the built-in ones.

`-o`, `-s FEEDS=` and `-s EXTENSIONS=` would each replace a setting of the project's.
"""

from __future__ import annotations

import importlib.util
import logging
import sys
from pathlib import Path
from typing import Any

from .job import Job, StartError


class LastError(logging.Handler):
    """Remembers the last exception that was logged, since Scrapy only logs one that keeps a spider from starting."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.text: str | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            self.text = describe(record.exc_info[1])


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, StartError) else f"{type(error).__name__}: {error}"


def run(job: Job) -> None:
    last_error = LastError()
    logging.getLogger().addHandler(last_error)
    try:
        crawl(job)
    except SystemExit:
        outcome = job.progress.fields.get("outcome")
        if outcome in (None, "start_error") and last_error.text:
            job.progress.update(message=f"the spider could not start: {last_error.text}")
        raise
    except StartError as error:
        job.progress.update(message=str(error))
        sys.exit(1)
    except Exception as error:
        job.progress.update(message=f"the spider could not start: {describe(error)}")
        raise


def crawl(job: Job) -> None:
    require("scrapy", "Scrapy")
    from scrapy.cmdline import execute
    from scrapy.utils.project import get_project_settings, inside_project

    settings = get_project_settings()
    if not inside_project():
        raise StartError(
            f"there is no scrapy.cfg in {Path.cwd()} or above it; "
            "work in the project's folder, or set SCRAPY_SETTINGS_MODULE"
        )
    settings["EXTENSIONS_BASE"]["sluice_launcher.recorder.Recorder"] = 0
    if job.redis:
        require("scrapy_redis", "scrapy-redis")
        from . import shared_queue

        shared_queue.configure(settings, job, job.redis)

    # As `-s` does, but with their types: Scrapy splits the text of a list at each comma.
    settings.setdict(job.settings, priority="cmdline")
    sys.argv = ["scrapy", "crawl", job.spider]
    for name, value in job.args.items():
        sys.argv += ["-a", f"{name}={value}"]
    sys.argv += job.extra_args
    try:
        execute(settings=settings)
    except KeyError as error:
        if "Spider not found" not in str(error):
            raise
        raise StartError(f"the project has no spider {job.spider!r}; it has: {spider_names(settings)}") from None


def require(module: str, package: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise StartError(f"{sys.executable} has no {package}; install it, or put the right `scrapy` first on PATH")


def spider_names(settings: Any) -> str:
    from scrapy.utils.misc import load_object

    loader = load_object(settings["SPIDER_LOADER_CLASS"]).from_settings(settings)
    return ", ".join(sorted(loader.list())) or "none"
