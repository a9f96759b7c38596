"""A second night of changes beside DuckDB and ClickHouse, and catalogues of a million and of ten million ids.

As a program it does one step in the working folder: python -m issuer.changes STEP [ARGUMENT]
"""

import gzip
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from .corpus import digest
from .measure import Bench, Figures, median, timed

ISSUER = {
    "input": {"files": {"folder": "in/{{ run.date }}"}},
    "itemId": "url",
    "changes": {"fields": ["price"], "goneAfterRuns": 1},
    "output": {"folder": "out", "format": "jl.zst", "separateBySource": False},
}
NIGHTS = ["2026-01-01", "2026-01-02"]
MOST_IDS = 10_000_000
FILES_IN_SMALLER = 10


def second_night(line: bytes, rng: random.Random) -> tuple[bytes, bool]:
    """The item a night later, and whether it belongs in the feed: 2% are gone, and 5% have another price."""
    draw, line = rng.random(), line.replace(b'"2026-01-01T', b'"2026-01-02T')
    if draw < 0.02:
        return b"", True
    return (line.replace(b'"price": ', b'"price": 1'), True) if draw < 0.07 else (line, False)


def write_night(night: int, number: int, text: bytes, level: int) -> None:
    path = Path("in", NIGHTS[night], f"{number:06}.jl.gz")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text, level, mtime=0))


def make_products(corpus: str) -> None:
    """The standard corpus, and then each of its ids once."""
    rng = random.Random(1)
    seen: set[str] = set()
    in_feed: list[bytes] = []
    shutil.copytree(corpus, Path("in", NIGHTS[0]))
    for number, path in enumerate(sorted(Path(corpus).iterdir())):
        lines = []
        for line in gzip.decompress(path.read_bytes()).splitlines(keepends=True):
            if (url := json.loads(line)["url"]) not in seen:
                seen.add(url)
                later, is_in_feed = second_night(line, rng)
                lines.append(later)
                in_feed += [url.encode()] * is_in_feed
        write_night(1, number, b"".join(lines), 6)
    Path("digest").write_text(str(digest(in_feed)))


def make_catalogue(ids: str) -> None:
    """Items of 140 bytes, in files that differ only in their ids."""
    rng, per_file = random.Random(1), min(int(ids) // FILES_IN_SMALLER, 100_000)
    urls = [f"https://shop.example/@/product-{number}" for number in range(per_file)]
    items = [{"url": url, "price": rng.randrange(100, 9999) / 100, "name": rng.randbytes(12).hex()} for url in urls]
    first = [json.dumps({**item, "crawled_at": "2026-01-01T03:00:00Z"}).encode() + b"\n" for item in items]
    second = [second_night(line, rng) for line in first]
    texts, total = [b"".join(first), b"".join(line for line, _ in second)], 0
    for number in range(int(ids) // per_file):
        for night, text in enumerate(texts):
            write_night(night, number, text.replace(b"@", b"%d" % number), 1)
        changed = (url for url, (_, is_in_feed) in zip(urls, second, strict=True) if is_in_feed)
        total += digest(url.replace("@", str(number)).encode() for url in changed)
    Path("digest").write_text(str(total))


def duckdb(night: str) -> None:
    """Keeps each line as one string, with no old values, no count of missed nights and no commit."""
    import duckdb

    items = f"SELECT json->>'url' AS url, json->>'price' AS price, json FROM read_ndjson_objects('in/{night}/*')"
    if night == NIGHTS[0]:
        # Of several items with one id, which is the first depends on the order of reading.
        duckdb.sql("SET threads = 1")
        duckdb.sql(f"COPY (SELECT DISTINCT ON (url) * FROM ({items})) TO 'known.parquet' (COMPRESSION zstd)")
        return
    duckdb.sql(f"""
        CREATE TABLE tonight AS SELECT DISTINCT ON (url) * FROM ({items});
        COPY (
            SELECT coalesce(a.json, b.json) FROM tonight a FULL JOIN 'known.parquet' b USING (url)
            WHERE a.price IS DISTINCT FROM b.price
        ) TO 'out/a.jl.zst' (FORMAT csv, HEADER false, QUOTE '', ESCAPE '');
        COPY tonight TO 'next.parquet' (COMPRESSION zstd)
    """)


def clickhouse(night: str) -> None:
    """The same work as DuckDB's. It reads tonight's items back from the Parquet file that it must write anyway."""
    import chdb

    items = f"""
        SELECT JSONExtractString(json, 'url') AS url, JSONExtractRaw(json, 'price') AS price, json
        FROM file('in/{night}/*', JSONAsString, 'json String') LIMIT 1 BY url
    """
    if night == NIGHTS[0]:
        ordered = items.replace("LIMIT 1", "ORDER BY _file, rowNumberInAllBlocks() LIMIT 1")
        chdb.query(f"INSERT INTO FUNCTION file('known.parquet') {ordered} SETTINGS max_threads = 1")
        return
    chdb.query(f"""
        INSERT INTO FUNCTION file('next.parquet') {items};
        INSERT INTO FUNCTION file('out/a.jl.zst', TSVRaw)
        SELECT coalesce(a.json, b.json) FROM file('next.parquet') a FULL JOIN file('known.parquet') b ON a.url = b.url
        WHERE coalesce(a.price, '') != coalesce(b.price, '') SETTINGS join_use_nulls = 1
    """)


def check_feed(name: str) -> None:
    import duckdb

    urls = duckdb.execute("SELECT json->>'url' FROM read_ndjson_objects('out/*.jl.zst')").fetchall()
    if str(digest(url.encode() for (url,) in urls)) != Path("digest").read_text():
        sys.exit(f"{name} did not write each changed or gone id exactly once")


def step(*words: object) -> list[str]:
    return [sys.executable, "-m", "issuer.changes", *map(str, words)]


def prepared(bench: Bench, name: str, *make: object) -> Path:
    folder = bench.data / name
    if not (folder / "digest").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        subprocess.run(step(*make), cwd=folder, check=True)
    return folder


def two_nights(bench: Bench, inputs: Path, name: str, rounds: int) -> tuple[Figures, Figures]:
    """The first night once, and the median of the second, each time from a copy of what the first left."""
    commands = [[*bench.command(), "--at", night] if name == "sluice" else step(name, night) for night in NIGHTS]
    workflow = {"apiVersion": "sluice.dev/v1alpha1", "kind": "Workflow", "metadata": {"name": "bench"}}
    with tempfile.TemporaryDirectory(dir=bench.data) as scratch:
        start, seconds = Path(shutil.copytree(inputs, Path(scratch, "first"))), []
        (start / "manifest.yaml").write_text(
            json.dumps({**workflow, "spec": {"tasks": [{"name": "a", "issuer": ISSUER}]}})
        )
        os.sync()
        first = timed(commands[0], start)
        shutil.rmtree(start / "out", ignore_errors=True)
        (start / "out").mkdir()
        for _ in range(rounds):
            folder = Path(shutil.copytree(start, Path(scratch, "second")))
            os.sync()
            seconds.append(timed(commands[1], folder))
            subprocess.run(step("check_feed", name), cwd=folder, check=True)
            shutil.rmtree(folder)
    return first, median(seconds)


def run(bench: Bench) -> None:
    products = prepared(bench, "second-night", "make_products", bench.corpus("standard").folder)
    found = {name: two_nights(bench, products, name, bench.rounds)[1] for name in ["duckdb", "clickhouse", "sluice"]}
    for name, figures in found.items():
        print(f"second night, {name:10} {figures}")
    ours = found.pop("sluice")
    for name, peer in found.items():
        print(f"faster than {name}: {peer.wall / ours.wall:.1f}x; of its memory: 1/{peer.peak_mib / ours.peak_mib:.1f}")


def run_catalogue(bench: Bench) -> None:
    most, nights = min(bench.ids, MOST_IDS), []
    for ids in [most // 10, most]:
        nights.append(two_nights(bench, prepared(bench, f"catalogue-{ids}", "make_catalogue", ids), "sluice", 1))
        for night, figures in zip(["first", "second"], nights[-1], strict=True):
            print(f"{ids:>10,} ids, {night:6} night {figures}", flush=True)
    ratios = [f"{large.wall / small.wall:.1f}x" for small, large in zip(*nights, strict=True)]
    print(f"ten times the ids take {ratios[0]} the time on the first night, and {ratios[1]} on the second")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
