"""Finds the class that a manifest names, and makes its instance."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Dict, cast

from sluice._files import Files
from sluice._pipelet import Dependency, PipeletV1, defines

_FILE_VARIABLE = "SLUICE_PIPELET_FILE"


class NotAPipelet(Exception):
    """The manifest names nothing that can run. The message says it all, with no traceback."""


def find(target: str) -> type[PipeletV1]:
    """The class for `module:Class`, `file.py` or `file.py:Class`."""
    place, _, name = (target, "", "") if target.endswith(".py") else target.rpartition(":")
    module = _import_file(Path(place)) if place.endswith(".py") else _import_module(place)
    own = [value for value in vars(module).values() if inspect.isclass(value) and value.__module__ == module.__name__]
    pipelets = [cls for cls in dict.fromkeys(own) if _consumes(cls) and issubclass(cls, PipeletV1)]
    names = ", ".join(cls.__name__ for cls in pipelets)
    if name:
        named: Any = getattr(module, name, None)
        if not inspect.isclass(named):
            raise NotAPipelet(f"{place} has no class {name}; its pipelets are: {names or 'none'}")
        if not _consumes(named):
            raise NotAPipelet(f"{name} takes no items; define consume(self, item) or consume_multiple(self, items)")
        return cast("type[PipeletV1]", named)
    leaves = [cls for cls in pipelets if not any(cls in other.__mro__[1:] for other in pipelets)]
    if not leaves:
        raise NotAPipelet(f"{place} has no pipelet; add a subclass of PipeletV1 that defines consume(self, item)")
    if len(leaves) > 1:
        raise NotAPipelet(f"{place} has the pipelets {names}; name one, as in {place}:{leaves[0].__name__}")
    return leaves[0]


def _consumes(cls: type) -> bool:
    return any(defines(cls, method) for method in ("consume", "consume_multiple"))


def _import_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
    raise NotAPipelet(f"{sys.executable} finds no module {name} from {os.getcwd()}; install it, or set PYTHONPATH")


def _import_file(path: Path) -> ModuleType:
    path = path.absolute()
    spec = importlib.util.spec_from_file_location(f"pipelet_{path.stem.replace('.', '_')}", path)
    if not path.is_file() or spec is None:
        raise NotAPipelet(f"there is no file {path}; a relative path starts at the working folder")
    _search_beside(path)
    os.environ[_FILE_VARIABLE] = str(path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # The loader would leave a __pycache__ beside the file.
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def _search_beside(path: Path) -> None:
    """Puts the file's folder, and then the working folder, right after the SDK on the path."""
    folders = [os.path.abspath(path.parent), os.getcwd()]
    sys.path[1:] = [folder for folder in sys.path[1:] if folder not in folders]
    # A pipelet's file is often named after the library that it wraps, and must not hide it.
    name = path.stem
    is_library = name.isidentifier() and (name in sys.modules or importlib.util.find_spec(name) is not None)
    place = len(sys.path) if is_library else 1
    sys.path[place:place] = folders


def import_parents_file() -> None:
    """Lets a pool's process unpickle what a pipelet's file defines, since no import finds that module by its name."""
    if _FILE_VARIABLE in os.environ:
        _import_file(Path(os.environ[_FILE_VARIABLE]))


def arguments(cls: type[PipeletV1]) -> list[dict[str, Any]]:
    declare: Any = getattr(cls, "getArguments", PipeletV1.getArguments)
    # Some are written as plain methods.
    declared = declare(cls.__new__(cls)) if "self" in inspect.getfullargspec(declare).args[:1] else declare()
    return list(declared or ())


class _Config(Dict[str, Any]):
    """An argument with no value is None, as in Squirro, yet is absent to code that tests for it or has a fallback."""

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) and self[cast(str, name)] is not None

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401 (this is `get`)

    def setdefault(self, name: str, default: Any = None) -> Any:
        self[name] = self.get(name, default)
        return self[name]

    def pop(self, name: str, *default: Any) -> Any:
        value = super().pop(name, *default)
        return default[0] if value is None and default else value

    def copy(self) -> _Config:
        return _Config(self)


def instantiate(cls: type[PipeletV1], config: dict[str, Any], files: str | os.PathLike[str] | None) -> PipeletV1:
    pipelet = cls.__new__(cls)
    if files is not None:
        pipelet.files = Files(files)
    # Made now, so that a missing library is found at start and threads never race to make one.
    for name, _ in inspect.getmembers(cls, lambda member: isinstance(member, Dependency)):
        getattr(pipelet, name)
    unset = {argument["name"]: None for argument in arguments(cls) if argument["name"] not in config}
    given = _Config(config, **unset) if unset else dict(config)
    init: Any = cls.__init__
    if init is not object.__init__:
        parameters = inspect.signature(init).parameters
        init(pipelet, *([given] if len(parameters) > 1 else []))
    return pipelet
