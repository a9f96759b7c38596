"""Calls Scrapy's own entry point, in a process that looks to the project as that of `scrapy crawl` does."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path
from typing import Any

from . import versions
from .job import REDIS_PRIORITY, Job, StartError, describe


def run(job: Job) -> None:
    try:
        crawl(job)
    except SystemExit as ended:
        if not ended.code and not job.progress.path.exists():
            job.progress.fail(f"the project's crawl command ended without running {job.spider!r} in its own process")
        raise
    except StartError as error:
        job.progress.fail(str(error))
        sys.exit(1)
    except Exception as error:
        what = "the crawl command failed" if "outcome" in job.progress.fields else "the spider could not start"
        job.progress.fail(f"{what}: {describe(error)}")
        raise


def crawl(job: Job) -> None:
    pose_as_scrapy(job)
    versions.require("scrapy")
    if job.redis:
        versions.require("redis")
        versions.require("scrapy_redis")
    from scrapy.cmdline import execute
    from scrapy.utils.project import get_project_settings, inside_project

    from .crawlers import Crawlers

    Crawlers(job).install()
    settings = get_project_settings()
    if not inside_project():
        raise StartError(
            f"there is no scrapy.cfg in {Path.cwd()} or above it; "
            "work in the project's folder, or set SCRAPY_SETTINGS_MODULE"
        )
    if "EDITOR" in os.environ:
        settings["EDITOR"] = os.environ["EDITOR"]
    if job.redis:
        settings.set("REDIS_URL", job.redis.url, REDIS_PRIORITY)
    # As `-s` does, but with their types: Scrapy splits the text of a list at each comma.
    settings.setdict(job.settings, priority="cmdline")
    try:
        execute(settings=settings)
    except KeyError as error:
        if "Spider not found" not in str(error):
            raise
        raise StartError(f"the project has no spider {job.spider!r}; it has: {spider_names(settings)}") from None


def pose_as_scrapy(job: Job) -> None:
    """A settings module may read the command line, or look for files beside the program."""
    script = shutil.which("scrapy") or str(Path(sys.executable).with_name("scrapy"))
    sys.path[0] = str(Path(script).resolve().parent)
    sys.modules["__main__"].__file__ = script
    sys.argv[:] = [script, "crawl", job.spider]
    for name, value in job.args.items():
        sys.argv += ["-a", f"{name}={value}"]
    for name, value in job.settings.items():
        if isinstance(value, str):
            sys.argv += ["-s", f"{name}={value}"]
    sys.argv += job.extra_args


def spider_names(settings: Any) -> str:
    from scrapy.utils.misc import load_object

    loader = load_object(settings["SPIDER_LOADER_CLASS"]).from_settings(settings)
    return ", ".join(sorted(loader.list())) or "none"
