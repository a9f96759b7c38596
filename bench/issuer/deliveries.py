"""Parquet out and CSV in, beside DuckDB and ClickHouse. A peer's run: python -m issuer.deliveries JOB NAME"""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from .measure import Bench, Corpus, Figures, Spec, median, timed

TYPES = {
    "url": ("string", "VARCHAR", "String"),
    "name": ("string", "VARCHAR", "String"),
    "price": ("double", "DOUBLE", "Float64"),
    "in_stock": ("bool", "BOOLEAN", "Bool"),
    "description": ("string", "VARCHAR", "String"),
    "images": ("list<string>", "VARCHAR[]", "Array(String)"),
}
OURS, DUCKDB, CLICKHOUSE = ({column: types[n] for column, types in TYPES.items()} for n in range(3))
CSV_COLUMNS = ["url", "name", "price", "description"]

OUTPUTS: dict[str, Spec] = {
    "parquet-out": {"format": "parquet", "columns": list(OURS), "types": OURS},
    "csv-in": {"format": "jl.zst", "stamp": []},
}
QUERIES = {
    ("parquet-out", "duckdb"): f"""
        COPY (SELECT DISTINCT ON (url) * FROM read_ndjson('in/*', columns = {DUCKDB}))
        TO 'out/a.parquet' (COMPRESSION zstd)""",
    ("csv-in", "duckdb"): """
        COPY (SELECT DISTINCT ON (url) * FROM read_csv('in/*', all_varchar = true)) TO 'out/a.jl.zst' (FORMAT json)""",
    ("parquet-out", "clickhouse"): f"""
        INSERT INTO FUNCTION file('out/a.parquet', Parquet)
        SELECT * FROM file('in/*', JSONEachRow, '{", ".join(map(" ".join, CLICKHOUSE.items()))}') LIMIT 1 BY url
        SETTINGS output_format_parquet_compression_method = 'zstd'""",
    ("csv-in", "clickhouse"): f"""
        INSERT INTO FUNCTION file('out/a.jl.zst', JSONEachRow)
        SELECT * FROM file('in/*', CSVWithNames, '{" String, ".join(CSV_COLUMNS)} String') LIMIT 1 BY url""",
}


def duckdb(query: str, folder: Path) -> str:
    """In a process of its own: a child's peak memory counts this process's at the fork."""
    code = f"import duckdb; print(*duckdb.execute({query!r}).fetchone())"
    return subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True)


def as_csv(corpus: Corpus) -> Corpus:
    folder = corpus.folder.with_name("csv")
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        duckdb(f"COPY (SELECT {', '.join(CSV_COLUMNS)} FROM read_ndjson('*')) TO '{partial}/a.csv'", corpus.folder)
        partial.rename(folder)
    return replace(corpus, folder=folder)


def once(bench: Bench, corpus: Corpus, job: str, name: str, wanted: str) -> Figures:
    output = {"folder": "out", "separateBySource": False, **OUTPUTS[job]}
    with bench.workplace({"input": {"files": {"folder": "in"}}, "itemId": "url", "output": output}, corpus) as folder:
        peer = [sys.executable, "-m", "issuer.deliveries", job, name]
        figures = timed(bench.command() if name == "sluice" else peer, folder)
        reader = "read_parquet('out/*.parquet')" if job == "parquet-out" else "read_ndjson('out/*.jl.zst')"
        if duckdb(f"SELECT count(*), sum(hash(url)) FROM {reader}", folder) != wanted:
            sys.exit(f"{name} did not write each id exactly once in {job}: {json.dumps(output)}")
        figures.out_mb = sum(path.stat().st_size for path in (folder / "out").iterdir() if path.is_file()) / 1e6
        return figures


def run(bench: Bench) -> None:
    standard = bench.corpus("standard")
    wanted = duckdb("SELECT count(*), sum(hash(url)) FROM (SELECT DISTINCT url FROM read_ndjson('*'))", standard.folder)
    for job, corpus in [("parquet-out", standard), ("csv-in", as_csv(standard))]:
        rounds: dict[str, list[Figures]] = {"duckdb": [], "clickhouse": [], "sluice": []}
        for _ in range(bench.rounds):
            for name, figures in rounds.items():
                figures.append(once(bench, corpus, job, name, wanted))
        found = {name: median(figures) for name, figures in rounds.items()}
        for name, one in found.items():
            print(f"{job:12} {name:11} {one}")
        ours = found.pop("sluice")
        for name, peer in found.items():
            speed, memory = peer.wall / ours.wall, ours.peak_mib / peer.peak_mib
            print(f"{job}: {speed:.1f}x as fast as {name}, in {memory:.0%} of its memory")


def run_peer(job: str, name: str) -> None:
    if name == "duckdb":
        import duckdb

        duckdb.execute(QUERIES[job, name])
    else:
        import chdb

        chdb.query(QUERIES[job, name])


if __name__ == "__main__":
    run_peer(*sys.argv[1:])
