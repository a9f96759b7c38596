"""One peer's run on the folders in/ and out/: dedupe on url, four slots.

Usage: python -m issuer.peers NAME [CODEC]
"""

import logging
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch


@contextmanager
def shub_issuer() -> Iterator[Any]:
    os.environ.update(SH_APIKEY="unused", PROJECT_ID="1")
    from shub_workflow.issuer import IssuerScriptWithFileSystemInput
    from shub_workflow.utils.contexts import script_args

    class Issuer(IssuerScriptWithFileSystemInput):  # type: ignore[misc]
        close_on_no_inputs, loop_mode, min_wait_time_secs_to_flush_stopped_spiders = True, 0, 3600
        input_folder, output_folder, parallel_outputs = os.path.abspath("in"), os.path.abspath("out"), 4

        def build_item_id(self, item: dict[str, str]) -> str:
            return item["url"]

        def get_project_running_spiders(self, **_: object) -> set[str]:
            return set()

    logging.disable(logging.CRITICAL)
    with script_args([]), patch("shub_workflow.script.BaseScript.add_job_tags"):
        issuer = Issuer()
        # The library downloads from buckets only.
        issuer.fshelper.download_file = lambda path, to=None: shutil.copy(path, to or os.path.basename(path))
        yield issuer


def shub_workflow() -> None:
    with shub_issuer() as issuer:
        issuer.run()


def shub_restart() -> None:
    """Prints the seconds that loading the ids in in/ takes, without the start of the process."""
    with shub_issuer() as issuer:
        issuer.LOAD_DELIVERED_IDS_DAYS = 36_500
        start = time.monotonic()
        issuer.load_last_outputs((os.path.abspath("in"),), id_field=("url",))
        print(time.monotonic() - start, issuer.stats.get_value("urls/seen"))


EXTENSIONS = {"gzip": "jl.gz", "zstd": "jl.zst"}


def clickhouse(codec: str) -> None:
    """As chDB. Like DuckDB, it does less work than an issuer."""
    import chdb

    chdb.query(f"""
        INSERT INTO FUNCTION file('out/{{_partition_id}}.{EXTENSIONS[codec]}', 'LineAsString', 'line String')
        PARTITION BY halfMD5(JSONExtractString(line, 'url')) % 4
        SELECT line FROM file('in/*.jl.gz', 'LineAsString') LIMIT 1 BY JSONExtractString(line, 'url')
        SETTINGS output_format_compression_level = {2 if codec == "gzip" else 3}
    """)


def duckdb(codec: str) -> None:
    """Each line stays one string, and there is no history, order or commit: less work than an issuer does."""
    import duckdb

    duckdb.sql(f"""
        COPY (
            SELECT json, md5_number(url) % 4 AS slot
            FROM (
                SELECT DISTINCT ON (url) json->>'url' AS url, json
                FROM read_ndjson_objects('in/*.jl.gz', compression = 'gzip')
            )
        ) TO 'out' (
            FORMAT csv, HEADER false, QUOTE '', ESCAPE '', COMPRESSION {codec}, FILE_EXTENSION '{EXTENSIONS[codec]}',
            PARTITION_BY slot, OVERWRITE
        )
    """)


def polars() -> None:
    import polars as pl

    unique = pl.scan_ndjson("in/*.jl.gz").unique("url", keep="first")
    items = unique.with_columns(slot=pl.col("url").hash() % 4).collect()
    for (slot,), part in items.partition_by("slot", as_dict=True).items():
        part.write_ndjson(f"out/{slot}.jl.gz", compression="gzip")


def count_rows() -> None:
    """Prints how many rows of out/ DuckDB and Polars each read."""
    import duckdb
    import polars as pl

    (rows,), *_ = duckdb.execute("SELECT count(*) FROM read_ndjson_objects('out/*.jl.gz')").fetchall()
    print(rows, pl.scan_ndjson("out/*.jl.gz").collect().height)


def command(name: str, *args: str) -> list[str]:
    return [sys.executable, "-m", "issuer.peers", name, *args]


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")](*sys.argv[2:])
