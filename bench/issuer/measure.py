"""Runs a command on a copy of a corpus, times it, and checks what it wrote."""

import gzip
import io
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import zstandard

from .corpus import URL, digest

Spec = dict[str, Any]

STANDARD_JOB: Spec = {
    "input": {"files": {"folder": "in"}},
    "itemId": "url",
    "dedupe": {"loadDeliveredIdsDays": 30},
    "output": {"folder": "out", "parallelOutputs": 4},
}
LARGE_BYTES = 10**9
ENV = {**os.environ, "AWS_EC2_METADATA_DISABLED": "true"}


@dataclass
class Corpus:
    folder: Path
    items: int
    size: int
    distinct: int
    digest: int

    def check(self, output: Path, writer: str) -> None:
        if digest(urls_in(output)) != self.digest:
            sys.exit(f"{writer} did not write each id exactly once")


@dataclass
class Figures:
    wall: float
    cpu: float
    peak_mib: float
    out_mb: float = 0

    def __str__(self) -> str:
        out = f" {self.out_mb:7.1f} MB out" if self.out_mb else ""
        return f"{self.wall:7.2f} s wall {self.cpu:7.2f} s CPU {self.peak_mib:6.0f} MiB peak{out}"


def median(rounds: Sequence[Figures]) -> Figures:
    return Figures(*(statistics.median(getattr(one, field.name) for one in rounds) for field in fields(Figures)))


def timed(command: Sequence[str], folder: Path, env: Mapping[str, str] = ENV) -> Figures:
    """CPU time includes the children. Peak memory is that of the largest process."""
    with tempfile.TemporaryFile() as output:
        start = time.monotonic()
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.monotonic() - start
        if status:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read().decode()}")
    return Figures(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def urls_in(folder: Path) -> Iterator[bytes]:
    """Reads little at a time: a child's peak memory counts this process's at the fork."""
    for path in folder.rglob("*.jl.*"):
        with gzip.open(path) if path.suffix == ".gz" else io.BufferedReader(zstandard.open(path)) as file:
            while text := file.read(1 << 20) + file.readline():
                yield from URL.findall(text)


@dataclass
class Bench:
    sluice: Path
    data: Path
    rounds: int
    ids: int

    def corpus(self, name: str) -> Corpus:
        facts = self.data / f"{name}.json"
        if not facts.exists():
            if name != "standard":
                self.corpus("standard")
            subprocess.run([sys.executable, "-m", "issuer.corpus", name, self.data], check=True)
        return Corpus(self.data / name, **json.loads(facts.read_text()))

    def command(self, storage: str = ".") -> list[str]:
        return [str(self.sluice), "run", "manifest.yaml", "--storage", storage]

    @contextmanager
    def workplace(self, spec: Spec, corpus: Corpus | None) -> Iterator[Path]:
        """A folder with the manifest, an empty `out` and the corpus in `in`, none of it waiting to be written."""
        with tempfile.TemporaryDirectory(dir=self.data) as name:
            folder = Path(name)
            (folder / "out").mkdir()
            if corpus:
                subprocess.run(["cp", "-R", corpus.folder, folder / "in"], check=True)
            issuer = {"apiVersion": "sluice.dev/v1alpha1", "kind": "Issuer", "metadata": {"name": "bench"}}
            (folder / "manifest.yaml").write_text(json.dumps({**issuer, "spec": spec}))
            os.sync()
            yield folder

    def once(self, corpus: Corpus, spec: Spec = STANDARD_JOB, command: Sequence[str] = ()) -> Figures:
        """One run, which must write each of the corpus's ids exactly once."""
        with self.workplace(spec, corpus) as folder:
            figures = timed(command or self.command(), folder)
            corpus.check(folder / "out", str(command or spec))
            figures.out_mb = sum(path.stat().st_size for path in (folder / "out").rglob("*.jl.*")) / 1e6
            return figures

    def repeated(self, corpus: Corpus, spec: Spec = STANDARD_JOB) -> Figures:
        """The median of the rounds. A corpus of gigabytes is run once."""
        return median([self.once(corpus, spec) for _ in range(self.rounds if corpus.size < LARGE_BYTES else 1)])
