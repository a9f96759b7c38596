"""What pyarrow, DuckDB, Polars and Scrapy write and read. Usage: peers.py FUNCTION"""

import json
import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

IN = Path("sluice-data/in")


def read_every_type():
    import duckdb
    import polars as pl
    import pyarrow.parquet as pq

    first = {
        "Article No": "007",
        "text": '{"a":[1,"é"]}',
        "ok": True,
        "count": 2**63 - 1,
        "ratio": 0.1,
        "small": Decimal("-0.05"),
        "price": Decimal("19.90"),
        "huge": Decimal("-12345678901234567890123456789012.345678"),
        "day": date(1969, 12, 31),
        "at": datetime(2026, 1, 31, 8, 30, 0, 123456, UTC),
        "raw": '"x"',
        "tags": ["a", None, "é😀"],
        "grid": [[1, None], [], None, [3]],
        "previous.price": Decimal("20.00"),
    }
    nulls = dict.fromkeys(first)
    last = {"ok": False, "count": 12, "ratio": 1e300, "at": datetime(2026, 1, 31, 9, 30, tzinfo=UTC), "raw": "{}"}
    wanted = [first, {**nulls, "Article No": "b"}, {**nulls, **last, "Article No": "c", "tags": [], "grid": [[4]]}]
    files = sorted(map(str, Path("sluice-data/out").glob("*.parquet")))
    assert pq.read_table(files).to_pylist() == wanted
    duckdb.sql("SET TimeZone = 'UTC'")
    assert duckdb.read_parquet(files).to_arrow_table().to_pylist() == wanted
    # Polars has no JSON type, and may give its bytes.
    assert pl.read_parquet(files).with_columns(pl.col("raw").cast(pl.String)).to_dicts() == wanted

    assert len(files) == 2 and pq.read_schema(files[0]) == pq.read_schema(files[1])
    price = pq.read_metadata(files[0]).row_group(0).column(6)
    assert (price.compression, price.statistics.max, price.statistics.null_count) == ("ZSTD", Decimal("19.90"), 1)
    print(*duckdb.read_parquet(files).types, sep="\n")


def count_row_groups():
    import pyarrow.parquet as pq

    (file,) = Path("sluice-data/out").glob("*.parquet")
    ids = pq.read_table(file, columns=["id"])["id"].to_pylist()
    assert ids == list(range(len(ids)))
    print(pq.read_metadata(file).num_row_groups, len(ids))


def write_every_type():
    import uuid

    import duckdb
    import polars as pl
    import pyarrow as pa
    import pyarrow.parquet as pq

    offer = pa.struct([("shop", pa.string()), ("sizes", pa.list_(pa.int16()))])
    columns = {
        "text": (pa.string(), 'é "\n'),
        "ok": (pa.bool_(), False),
        "int": (pa.int8(), -3),
        "big": (pa.uint64(), 2**64 - 1),
        "single": (pa.float32(), 0.1),
        "nan": (pa.float64(), float("nan")),
        "price": (pa.decimal128(12, 2), Decimal("-0.50")),
        "wide": (pa.decimal128(38, 0), Decimal(10**37)),
        "day": (pa.date32(), date(1969, 12, 31)),
        "clock": (pa.time64("us"), time(9, 30, 0, 500)),
        "at": (pa.timestamp("us", "UTC"), datetime(2026, 1, 31, 9, 30, tzinfo=UTC)),
        "local": (pa.timestamp("ns"), 1_000_000_001),
        "offers": (pa.list_(offer), [{"shop": "a", "sizes": [1, None]}, None, {"shop": None, "sizes": []}]),
        "stock": (pa.map_(pa.int32(), pa.list_(pa.string())), [(1, ["x"]), (2, None)]),
    }
    table = pa.table({name: pa.array([value, None] * 300, kind) for name, (kind, value) in columns.items()})
    IN.mkdir(parents=True)
    for codec in ["none", "snappy", "gzip", "zstd", "lz4"]:
        pq.write_table(table, IN / f"pyarrow-{codec}.parquet", compression=codec, row_group_size=499)
    small_pages = {"data_page_size": 64, "write_batch_size": 7, "use_dictionary": False}
    pq.write_table(table, IN / "pyarrow-pages", data_page_version="2.0", use_compliant_nested_type=False, **small_pages)
    duckdb.from_arrow(table).write_parquet(str(IN / "duckdb.parquet"))
    pl.from_arrow(table.drop_columns("stock")).write_parquet(IN / "polars.parquet")

    other = Path("sluice-data/other")
    other.mkdir()
    more = f"SELECT '{uuid.UUID(int=1)}'::UUID AS key, '{{\"a\": [1]}}'::JSON AS raw, 'b'::ENUM('a', 'b') AS kind"
    duckdb.sql(more).write_parquet(str(other / "more.parquet"))
    old = {"at": [datetime(1500, 1, 2, 3, 4, 5)], "half": pa.array([-1.5], pa.float32()).cast(pa.float16())}
    pq.write_table(pa.table({**old, "nothing": [None]}), other / "old.parquet", use_deprecated_int96_timestamps=True)
    pq.write_table(table.slice(0, 0), other / "empty.parquet")
    pq.write_table(pa.table({"id": [1], "photo": [{"data": b"\xff"}]}), other / "binary.parquet")
    pq.write_table(table, other / "brotli.parquet", compression="brotli")
    duckdb.sql("SELECT INTERVAL 1 DAY AS wait").write_parquet(str(other / "interval.parquet"))
    duckdb.sql("SELECT 'infinity'::DATE AS until").write_parquet(str(other / "infinity.parquet"))


def export_with_scrapy():
    """Exports the items in items.json in two runs, as `scrapy crawl -o` appends them."""
    from scrapy.exporters import CsvItemExporter

    items = json.loads(Path("items.json").read_text())
    IN.mkdir(parents=True)
    for some in [items[:1], items[1:]]:
        with (IN / "export.csv").open("ab") as file:
            exporter = CsvItemExporter(file)
            exporter.start_exporting()
            for item in some:
                exporter.export_item(item)
            exporter.finish_exporting()


globals()[sys.argv[1]]()
