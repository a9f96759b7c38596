"""The SDK, as someone who unit-tests a pipelet uses it."""

import collections
import dataclasses
import datetime
import decimal
import enum
import json
import logging
import uuid

import pytest

import sluice
from sluice import PipeletV1, require
from sluice.testing import create, run


def giving(value):
    class Gives(PipeletV1):
        def consume(self, item):
            return value

    return run(Gives(), [{}])


def test_squirro_imports_are_the_same_objects():
    from squirro.common.config import get_config
    from squirro.sdk import PipeletV1, pipelet, require

    assert (PipeletV1, pipelet.PipeletV1, require) == (sluice.PipeletV1, sluice.PipeletV1, sluice.require)
    assert get_config("squirro.lib.storage").sections() == []


def test_squirros_keywords_are_accepted(tmp_path):
    from squirro.sdk import FileReader

    @require(thing="files")
    @require("cache", timeout=60)
    class Reads(PipeletV1):
        def consume(self, item):
            with self.files.get_file(fname="words.txt", mode="rb") as file:
                found = [self.files.exists(fname=name) for name in ("words.txt", "other.txt")]
                return {"words": file.read(), "found": found, "cache": self.cache}

    (tmp_path / "words.txt").write_text("lamp")
    pipelet = create(Reads, files=tmp_path)
    assert isinstance(pipelet.files, FileReader)
    assert run(pipelet, [{}]) == [{"words": "lamp", "found": [True, False], "cache": {}}]


@pytest.mark.parametrize(
    ("returned", "items"),
    [
        (None, []),
        ({}, [{}]),
        ([{"a": 1}, None, {"a": 2}], [{"a": 1}, {"a": 2}]),
        (iter([{"a": 1}]), [{"a": 1}]),
        (collections.UserDict(a=1), [{"a": 1}]),
        (dataclasses.make_dataclass("Row", ["a"])(1), [{"a": 1}]),
    ],
)
def test_consume_returns_none_one_or_many(returned, items):
    assert giving(returned) == items


@pytest.mark.parametrize("returned", ["text", 3, True, [1], {"a": object()}, {"a": b"\xff"}])
def test_what_is_not_a_json_object_is_an_error(returned):
    with pytest.raises((TypeError, ValueError)):
        giving(returned)


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        ({"b", "a", "c"}, ["a", "b", "c"]),
        ({1, "a"}, ["a", 1]),
        (datetime.date(2024, 2, 29), "2024-02-29"),
        (datetime.datetime(2024, 2, 29, 1, 2, 3, tzinfo=datetime.timezone.utc), "2024-02-29T01:02:03+00:00"),
        (datetime.timedelta(minutes=1), 60),
        (decimal.Decimal("19.90"), "19.90"),
        ("é".encode(), "é"),
        ([float("nan"), float("-inf"), decimal.Decimal("NaN")], [None, None, None]),
        (uuid.UUID(int=0), "00000000-0000-0000-0000-000000000000"),
        (enum.Enum("Colour", {"RED": "red"}).RED, "red"),
        ({datetime.date(2024, 1, 1): 1, 2: 2, None: 3}, {"2024-01-01": 1, "2": 2, "null": 3}),
        ([map(str, [1, 2]), {"k": 1}.keys(), float("nan")], [["1", "2"], ["k"], None]),
    ],
)
def test_python_values_become_their_nearest_json(value, plain):
    assert giving({"v": value}) == [{"v": plain}]


def test_a_generator_may_yield_one_dict_again_and_again():
    class Pages(PipeletV1):
        def consume(self, item):
            for item["page"] in range(2):
                yield item

    assert run(Pages(), [{}]) == [{"page": 0}, {"page": 1}]


def test_consume_multiple_takes_precedence_and_changes_the_list_in_place():
    class Firsts(PipeletV1):
        def consume(self, item):
            raise AssertionError

        def consume_multiple(self, items):
            del items[1:]

    assert run(Firsts(), [{"n": n} for n in range(5)], batch_size=2) == [{"n": 0}, {"n": 2}, {"n": 4}]


def test_a_list_returned_by_consume_multiple_is_not_ignored_in_silence():
    class Returns(PipeletV1):
        def consume_multiple(self, items):
            return []

    with pytest.warns(UserWarning, match="ignored"):
        assert run(Returns(), [{}]) == [{}]


def test_end_input_yields_what_was_gathered_since_start_input():
    class Total(PipeletV1):
        def start_input(self, info):
            self.total = 0

        def consume(self, item):
            self.total += item["n"]

        def end_input(self, info):
            yield {"total": self.total, "spider": info["spider"]}

    assert run(Total(), [{"n": 1}, {"n": 2}], info={"spider": "books"}) == [{"total": 3, "spider": "books"}]


def test_dependencies_are_there_before_init_however_the_instance_is_made():
    @require("log")
    @require("cache", "files", "requests")
    class Needy(PipeletV1):
        def __init__(self, config):
            self.cache["seen"] = [self.log.name, self.files.exists("test_sdk.py"), self.requests.__name__]

    first, second = Needy({}), create(Needy)
    assert first.cache == second.cache == {"seen": ["Needy", True, "requests"]}
    assert first.cache is not second.cache


def test_an_unknown_dependency_names_the_known_ones():
    with pytest.raises(ValueError, match="cache, requests, files, log"):
        require("redis")(PipeletV1)


def test_init_may_be_absent_or_take_no_config():
    class Absent(PipeletV1):
        def getArguments(self):
            return [{"name": "size", "default": 3}, {"name": "unit"}]

    class Bare(PipeletV1):
        def __init__(self):
            super().__init__()
            self.made = True

    config = create(Absent).config
    assert config == config.copy() == dict(config) == {**config} == {"size": 3, "unit": None}
    assert ("unit" in config, config["unit"], config.get("unit", "cm")) == (False, None, "cm")
    assert config.copy().pop("unit", "cm") == config.setdefault("unit", "cm") == config["unit"] == "cm"
    assert create(Bare, {"a": 1}).made


def test_files_are_read_only_and_stay_under_their_root(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "words.txt").write_bytes("\ufeffé\r\n".encode())
    (tmp_path / "outside").touch()
    files = create(require("files")(type("Reads", (PipeletV1,), {})), files=tmp_path / "data").files
    with files.get_file("words.txt") as text, files.get_file("words.txt", "rb") as data:
        assert (text.read(), data.read()) == ("é\n", "\ufeffé\r\n".encode())
    assert not files.exists("../outside")
    for name, mode in [("../outside", "r"), ("words.txt", "w")]:
        with pytest.raises(ValueError, match=name):
            files.get_file(name, mode)


def test_slog_writes_fields_and_dlog_writes_both_ways(caplog):
    caplog.set_level(logging.INFO)
    pipelet = require("log")(type("Logs", (PipeletV1,), {}))()
    pipelet.slog.bind(a=1, b=2).unbind("b").info("priced %s", "tea", level=3)
    pipelet.dlog.warning("slow", by={(1, 2): 3})
    pipelet.slog.debug("unseen")
    structured, plain, both = caplog.messages
    assert json.loads(structured) == {"event": "priced tea", "a": 1, "level": 3}
    assert (plain, json.loads(both)) == ("slow", {"event": "slow", "by": "{(1, 2): 3}"})
