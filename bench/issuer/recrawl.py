"""Nine items in ten are repeats, and a memory limit keeps most of the history out of the page cache."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy

from .history import RUN_IDS, measure, snapshots, write_run
from .measure import Bench

# What the issuer itself takes beside its history, and a page cache of a few snapshots.
BASE_BYTES = 500 << 20
BYTES_AN_ID = 2.5


@contextmanager
def memory_limit(limit: int) -> Iterator[list[str]]:
    """Gives a command that puts itself in a new cgroup, and then becomes its arguments."""
    own = [line.split(":", 2)[2] for line in Path("/proc/self/cgroup").read_text().splitlines() if ":memory:" in line]
    if not own:
        yield ["systemd-run", "--scope", "--quiet", f"--property=MemoryMax={limit}", "--property=MemorySwapMax=0"]
        return
    group = Path(f"/sys/fs/cgroup/memory{own[0]}") / f"sluice-bench-{os.getpid()}"
    group.mkdir()
    try:
        (group / "memory.limit_in_bytes").write_text(str(limit))
        yield ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(group / "cgroup.procs")]
    finally:
        group.rmdir()


def scatter(random: list[Path], known: Path) -> list[Path]:
    """The same history, with as many of the known ids in each snapshot."""
    ids = numpy.fromfile(known, "V16")
    paths = [path.with_name(f"scattered-{len(random)}-{path.name}") for path in random]
    for number, (path, others) in enumerate(zip(paths, random, strict=True)):
        if not path.exists():
            write_run(path, others.read_bytes() + ids[number :: len(random)].tobytes())
    return paths


def run(bench: Bench) -> None:
    if os.geteuid() != 0:
        print("no figures: a memory limit needs root")
        return
    corpus = bench.corpus("ten-times")
    random, known = snapshots(bench, corpus, math.ceil(bench.ids / RUN_IDS))
    limit = int(BASE_BYTES + BYTES_AN_ID * bench.ids)
    size = len(random) * RUN_IDS * 16
    print(f"a history of {size / 1e6:,.0f} MB, and {limit / 1e6:,.0f} MB for Sluice and its page cache")
    histories = {
        "without the history": [known],
        "issued together": [known, *random],
        "scattered over it": scatter(random, known),
    }
    base = 0.0
    for label, runs in histories.items():
        with memory_limit(limit) as wrapper:
            result = measure(bench, corpus, runs, corpus.items // 10, wrapper)
        base = base or result.rate
        rate = f"{result.rate:7.0f} items/s ({result.rate / base:.0%})"
        print(f"{label:20}{rate}, restart {result.restart:.2f} s", flush=True)
