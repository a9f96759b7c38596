"""The libraries that the launcher supports. Others are refused before they can fail in silence."""

from __future__ import annotations

import importlib
import importlib.util
import re
import sys

from .job import StartError

# By module: the package, its oldest supported version, and the first major version that is not supported.
SUPPORTED = {
    "scrapy": ("Scrapy", "2.5", 3),
    "scrapy_redis": ("scrapy-redis", "0.7.3", None),
    "redis": ("redis-py", "4.2", None),
}


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version)[:3])


def require(module: str) -> None:
    package, oldest, too_new = SUPPORTED[module]
    if importlib.util.find_spec(module) is None:
        raise StartError(f"{sys.executable} has no {package}; install it, or put the right `scrapy` first on PATH")
    version = getattr(importlib.import_module(module), "__version__", oldest)
    if numbers(version) < numbers(oldest):
        raise StartError(f"{package} {version} is not supported; install {oldest} or later")
    if too_new and numbers(version)[0] >= too_new:
        raise StartError(f"{package} {version} is not supported; install a version before {too_new}")
