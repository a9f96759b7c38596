"""The host, as a process that speaks the line protocol."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

HOST = Path(__file__).parents[1] / "pipelet_host.py"


def talk(folder, source, items=(), target="step.py"):
    """The reply lines after those to describe and init, or describe's when there are no items; and the log."""
    (folder / "step.py").write_text("from squirro.sdk import PipeletV1\n" + textwrap.dedent(source))
    requests = ['"describe","items":[]']
    if items:
        requests += ['"init","items":[],"config":{},"files":null,"threads":1']
        requests += [f'"consume","items":[{item}]' for item in items]
    lines = "".join(f'{{"call":{call},"method":{request}}}\n' for call, request in enumerate(requests))
    done = subprocess.run(
        [sys.executable, HOST, target], cwd=folder, input=lines, capture_output=True, encoding="utf-8", check=True
    )
    return done.stdout.splitlines()[2 if items else 0 :], done.stderr


def test_values_that_the_pipelet_leaves_alone_stay_as_written(tmp_path):
    source = """
        import copy
        class Step(PipeletV1):
            def consume(self, item):
                assert type(item["a"]) is float
                return {**copy.deepcopy(item), "moved": item["a"], "sum": item["a"] + 0}
    """
    fields = r'"a":1.10,"b":[18446744073709551617,1E5,1e999,0.12345678901234567890],"c":"é\ud800"'
    replies, _ = talk(tmp_path, source, [f"{{{fields}}}"])
    assert replies == [f'{{"reply":2,"items":[{{{fields},"moved":1.10,"sum":1.1}}]}}']


def test_printing_and_reading_stdin_never_touch_the_protocol(tmp_path):
    source = """
        import ctypes, os, sys
        print("on import")
        class Step(PipeletV1):
            def consume(self, item):
                print("from python", end="")
                ctypes.CDLL(None).write(1, b"from c", 6)
                os.system("echo from a shell; cat")
                return {"read": sys.stdin.read()}
    """
    replies, log = talk(tmp_path, source, ["{}", "{}"])
    assert [json.loads(reply)["items"] for reply in replies] == [[{"read": ""}]] * 2
    assert all(text in log for text in ["on import", "from python", "from c", "from a shell"])


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("item['me'] = item", "RecursionError"),
        ("item['x'] = object()", "JSON has no object"),
        ("raise ValueError('\\ud800')", "ValueError"),
    ],
)
def test_a_failed_call_is_answered_and_the_next_goes_on(tmp_path, statement, error):
    source = f"""
        class Step(PipeletV1):
            def consume(self, item):
                if item:
                    {statement}
                return item
    """
    replies, _ = talk(tmp_path, source, ['{"bad":1}', "{}"])
    failed, passed = map(json.loads, replies)
    assert error in failed["error"]
    assert "_host.py" not in failed["error"]
    assert passed == {"reply": 3, "items": [{}]}


def test_a_long_generator_is_answered_in_pieces(tmp_path):
    source = """
        class Step(PipeletV1):
            def consume(self, item):
                return ({"n": n, "pad": "x" * 1000} for n in range(1000))
    """
    replies = [json.loads(reply) for reply in talk(tmp_path, source, ["{}"])[0]]
    assert [reply.get("more", False) for reply in replies] == [True, True, True, False]
    assert [item["n"] for reply in replies for item in reply["items"]] == list(range(1000))


TWO = """
    class Base(PipeletV1):
        def consume(self, item): pass
    class A(Base): "Does a."
    class B(Base):
        def end_input(self, info): pass
    class Idle(PipeletV1): pass
"""


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ("step:A", '"description":"Does a."'),
        ("step.py:B", '"inputs":true'),
        ("step.py", "name one, as in step.py:A"),
        ("step:C", "has no class C; its pipelets are: Base, A, B"),
        ("step:Idle", "define consume"),
        ("gone.step:A", "finds no module gone.step"),
        ("gone.py", "there is no file"),
    ],
)
def test_describe_finds_the_class_or_says_why_not(tmp_path, target, said):
    (reply,), _ = talk(tmp_path, TWO, target=target)
    assert said in reply


@pytest.mark.parametrize("name", ["price", "colorsys"])
def test_a_files_siblings_come_before_the_working_folder_and_its_name_hides_no_library(tmp_path, name):
    (tmp_path / "steps").mkdir()
    for module, text in [("words", "working"), ("steps/words", "sibling"), ("project", "project")]:
        (tmp_path / f"{module}.py").write_text(f"TEXT = {text!r}")
    source = """
        import colorsys, project, sluice, words
        class Step(sluice.PipeletV1):
            def consume(self, item):
                return {"found": [words.TEXT, project.TEXT, colorsys.rgb_to_hsv.__name__]}
    """
    (tmp_path / "steps" / f"{name}.py").write_text(textwrap.dedent(source))
    (reply,), _ = talk(tmp_path, "", ["{}"], target=f"steps/{name}.py")
    assert json.loads(reply)["items"] == [{"found": ["sibling", "project", "rgb_to_hsv"]}]


@pytest.mark.parametrize("target", ["step.py", "step:Step"])
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_process_pool_can_call_the_pipelets_functions(tmp_path, method, target):
    source = f"""
        import concurrent.futures, multiprocessing
        def double(n): return 2 * n
        class Step(PipeletV1):
            def consume(self, item):
                with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context({method!r})) as pool:
                    return {{"n": pool.submit(double, 2).result()}}
    """
    assert talk(tmp_path, source, ["{}"], target)[0] == ['{"reply":2,"items":[{"n":4}]}']
