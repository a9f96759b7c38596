"""The standard job through MinIO on loopback, directly and with a delay on each request."""

import asyncio
import multiprocessing
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .measure import ENV, STANDARD_JOB, Bench, Corpus, Figures, median, timed

KEY, SECRET = "bench", "bench-secret"


def s3(port: int, method: str, path: str, *more: str) -> bytes:
    signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{KEY}:{SECRET}"]
    unsigned_body = ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
    url = f"http://127.0.0.1:{port}/{path}"
    return subprocess.check_output(["curl", "-fs", "--noproxy", "*", "-X", method, *signed, *unsigned_body, *more, url])


@contextmanager
def minio(data: Path) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    env = {**ENV, "MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    with tempfile.TemporaryDirectory(dir=data) as folder:
        command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", folder]
        server = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            s3(port, "PUT", "bench", "--retry", "30", "--retry-delay", "1", "--retry-all-errors")
            yield port
        finally:
            server.kill()
            server.wait()


async def relay(listener: socket.socket, port: int, delay: float) -> None:
    """Holds back the first bytes of each reply, which makes every request take that much longer."""

    async def serve(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_server, to_server = await asyncio.open_connection("127.0.0.1", port, limit=1 << 20)
        asked = False

        async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            nonlocal asked
            while data := await reader.read(1 << 20):
                starts_reply, asked = asked and reader is from_server, reader is from_client
                if starts_reply:
                    await asyncio.sleep(delay)
                writer.write(data)
                await writer.drain()
            writer.close()

        await asyncio.gather(copy(from_client, to_server), copy(from_server, to_client), return_exceptions=True)

    await (await asyncio.start_server(serve, sock=listener, limit=1 << 20)).serve_forever()


@contextmanager
def proxy(port: int, delay: float) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        process = multiprocessing.get_context("fork").Process(target=lambda: asyncio.run(relay(listener, port, delay)))
        process.start()
        try:
            yield listener.getsockname()[1]
        finally:
            process.kill()


def once(bench: Bench, corpus: Corpus, port: int, through: int) -> Figures:
    name = time.monotonic_ns()
    prefix = f"bench/{name}"
    for path in corpus.folder.iterdir():
        s3(port, "PUT", f"{prefix}/in/{path.name}", "-T", str(path))
    keys = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_REGION": "us-east-1"}
    with bench.workplace(STANDARD_JOB, None) as folder:
        env = {**ENV, **keys, "AWS_ENDPOINT_URL": f"http://127.0.0.1:{through}"}
        figures = timed(bench.command(f"s3://{prefix}"), folder, env)
        listing = s3(port, "GET", f"bench?list-type=2&prefix={name}%2Fout%2F").decode()
        for key in re.findall("<Key>(.*?)</Key>", listing):
            s3(port, "GET", f"bench/{key}", "-o", str(folder / "out" / Path(key).name))
        corpus.check(folder / "out", "the run through MinIO")
    return figures


def run(bench: Bench) -> None:
    if not shutil.which("minio"):
        sys.exit("this suite needs MinIO: run `make tools`")
    standard, large = bench.corpus("standard"), bench.corpus("ten-times")
    local = bench.repeated(standard)
    with minio(bench.data) as port, proxy(port, 0) as near, proxy(port, 0.02) as far:
        direct = median([once(bench, standard, port, port) for _ in range(bench.rounds)])
        print(f"folder {local}\nMinIO  {direct}\nthe issuer's CPU through MinIO: {direct.cpu / local.cpu:.2f}x")
        for corpus, rounds in [(standard, bench.rounds), (large, 1)]:
            quick, slow = (median([once(bench, corpus, port, way) for _ in range(rounds)]) for way in (near, far))
            kept = f"{quick.wall:.2f} s, then {slow.wall:.2f} s: {quick.wall / slow.wall:.0%} of the throughput"
            print(f"{corpus.folder.name}, with 20 ms added to each request: {kept}", flush=True)
