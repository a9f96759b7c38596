"""Seeded crawls of product items. Usage: python -m issuer.corpus NAME DATA_FOLDER

Each corpus is a folder of gzip JSON Lines, with a file beside it that says what a right run gives.
"""

import gzip
import hashlib
import itertools
import json
import random
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

SOURCES = ["books", "toys", "garden"]
SYLLABLES = [c + v for c in "bcdfghklmnprstvw" for v in "aeiou"] + ["é", "ß", "ng", "st"]
URL = re.compile(rb'"url": ?"([^"]+)"')


def digest(urls: Iterable[bytes]) -> int:
    """The same for the same URLs in any order, and another if one is missing or doubled."""
    return sum(int.from_bytes(hashlib.md5(url).digest(), "big") for url in urls)


def product(rng: random.Random, words: list[str], weights: list[float], number: int) -> dict[str, object]:
    def text(count: int) -> str:
        return " ".join(rng.choices(words, cum_weights=weights, k=count))

    source, name = SOURCES[number % 3], text(5)
    return {
        "source": source,
        "name": name,
        "price": rng.randrange(100, 99999) / 100,
        "currency": "EUR",
        "in_stock": rng.random() < 0.8,
        "description": text(rng.randint(30, 110)),
        "breadcrumbs": text(4).split(),
        "images": [f"https://cdn.{source}.example/{rng.getrandbits(48):012x}.jpg" for _ in range(rng.randint(1, 4))],
        "rating": {"value": rng.randrange(10, 50) / 10, "count": rng.randrange(2000)},
        "attributes": [{"name": text(1), "value": text(2)} for _ in range(rng.randint(1, 5))],
        "url": f"https://www.{source}.example/catalogue/product-{number}/index.html",
        "crawled_at": f"2026-01-01T{rng.randrange(24):02}:{rng.randrange(60):02}:{rng.randrange(60):02}Z",
    }


def standard(_: Path) -> Iterator[bytes]:
    """200,000 items of about 1 kB in 20 files, a quarter of them repeats."""
    rng, distinct = random.Random(1), 0
    words = ["".join(rng.choices(SYLLABLES, k=1 + len(str(rank)) // 2 + rng.randrange(2))) for rank in range(20_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    for _file in range(20):
        lines = []
        for _item in range(10_000):
            repeat = distinct and rng.random() < 0.25
            number = rng.randrange(distinct) if repeat else distinct
            distinct += not repeat
            lines.append(json.dumps(product(rng, words, weights, number)) + "\n")
        yield "".join(lines).encode()


def texts(data: Path) -> list[bytes]:
    return [gzip.decompress(path.read_bytes()) for path in sorted((data / "standard").iterdir())]


def copies(data: Path, count: int) -> Iterator[bytes]:
    """The standard corpus several times over, each time with ids of its own."""
    original = texts(data)
    return (text.replace(b"/product-", b"/p%d-" % copy) for copy in range(count) for text in original)


def groups(data: Path, size: int) -> Iterator[list[bytes]]:
    for text in texts(data):
        lines = text.splitlines()
        yield from (lines[start : start + size] for start in range(0, len(lines), size))


def tiny_files(data: Path) -> Iterator[bytes]:
    return (b"\n".join(lines) + b"\n" for lines in groups(data, 10))


def small_items(_: Path) -> Iterator[bytes]:
    rng = random.Random(1)
    line = '{{"source": "{}", "url": "https://shop.example/catalogue/product-{}", "price": {}, "stock": {}}}\n'
    for file in range(20):
        numbers = (rng.randrange(n + 1) if rng.random() < 0.25 else n for n in range(file * 10**5, (file + 1) * 10**5))
        yield "".join(line.format(SOURCES[n % 3], n, rng.randrange(9999) / 100, n % 97) for n in numbers).encode()


def large_items(data: Path) -> Iterator[bytes]:
    def page(lines: list[bytes]) -> bytes:
        body = b" ".join(lines).decode().replace('"url"', "link")
        return json.dumps({**json.loads(lines[0]), "body": body}).encode() + b"\n"

    pages = [page(lines) for lines in groups(data, 90)]
    return (b"".join(pages[start : start + 110]) for start in range(0, len(pages), 110))


def bundles(data: Path) -> Iterator[bytes]:
    records = [b'{"products": [' + b", ".join(lines) + b"]}\n" for lines in groups(data, 20)]
    return (b"".join(records[start : start + 500]) for start in range(0, len(records), 500))


CORPORA: dict[str, Callable[[Path], Iterator[bytes]]] = {
    "standard": standard,
    "ten-times": lambda data: copies(data, 10),
    "one-file": lambda data: copies(data, 25),
    "tiny-files": tiny_files,
    "tiny-members": tiny_files,
    "small-items": small_items,
    "large-items": large_items,
    "bundles": bundles,
}
# In these corpora so many texts share a file, each as a gzip member.
MEMBERS = {"one-file": 500, "tiny-members": 1000}


def write(name: str, data: Path) -> None:
    folder = data / name
    folder.mkdir(parents=True, exist_ok=True)
    for leftover in folder.iterdir():
        leftover.unlink()
    urls, items, size = set(), 0, 0
    for number, text in enumerate(CORPORA[name](data)):
        found = URL.findall(text)
        urls.update(found)
        items, size = items + len(found), size + len(text)
        with (folder / f"crawl_20260101T000000.{number // MEMBERS.get(name, 1):06}.jl.gz").open("ab") as file:
            file.write(gzip.compress(text, 1 if name == "one-file" else 6, mtime=0))
    facts = {"items": items, "size": size, "distinct": len(urls), "digest": digest(urls)}
    (data / f"{name}.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    write(sys.argv[1], Path(sys.argv[2]))
