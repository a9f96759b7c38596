"""Sluice and its peers on the standard job, in turns."""

import subprocess
import sys

from . import peers
from .measure import STANDARD_JOB, Bench, Figures, Spec, median, timed
from .pipelets import PASS_THROUGH

ZSTD_JOB: Spec = {**STANDARD_JOB, "output": {**STANDARD_JOB["output"], "format": "jl.zst"}}
PIPELET_JOB: Spec = {**STANDARD_JOB, "steps": [{"pipelet": {"python": PASS_THROUGH, "workers": 2}}]}


def run(bench: Bench) -> None:
    """The peers that are built for speed, each at the level of compression nearest to Sluice's that it has."""
    for codec, job in [("gzip", STANDARD_JOB), ("zstd", ZSTD_JOB)]:
        corpus = bench.corpus("standard")
        rounds: dict[str, list[Figures]] = {}
        for _ in range(bench.rounds):
            rounds.setdefault("sluice", []).append(bench.once(corpus, job))
            for name in ["clickhouse", "duckdb"]:
                rounds.setdefault(name, []).append(bench.once(corpus, command=peers.command(name, codec)))
        print(codec)
        show({name: median(figures) for name, figures in rounds.items()})
    check_readers(bench)


def run_slower(bench: Bench) -> None:
    """The others, and Sluice with Python in its path."""
    corpus = bench.corpus("standard")
    found = {"sluice": bench.repeated(corpus), "sluice, pipelet": bench.repeated(corpus, PIPELET_JOB)}
    show(found | {name: bench.once(corpus, command=peers.command(name)) for name in ["polars", "shub-workflow"]})


def show(found: dict[str, Figures]) -> None:
    ours = found["sluice"]
    for name, figures in found.items():
        time, size = figures.wall / ours.wall, ours.out_mb / figures.out_mb
        ratios = f"{time:5.2f}x Sluice's time; Sluice writes {size:.2f}x its size"
        print(f"{name:16} {figures} {'' if figures is ours else ratios}", flush=True)


def check_readers(bench: Bench) -> None:
    """A batch is several gzip members, and some readers stop after the first."""
    corpus = bench.corpus("standard")
    with bench.workplace(STANDARD_JOB, corpus) as folder:
        timed(bench.command(), folder)
        rows = subprocess.check_output(peers.command("count-rows"), cwd=folder).split()
        rows.append(subprocess.check_output("zcat out/*.jl.gz | wc -l", shell=True, cwd=folder))
    if {int(count) for count in rows} != {corpus.distinct}:
        sys.exit(f"DuckDB, Polars and zcat read {rows} of {corpus.distinct} rows")
    print("DuckDB, Polars and zcat read every row of Sluice's output")
