"""`self.files`: the data files that come with a pipelet."""

from __future__ import annotations

import os
from pathlib import Path
from typing import IO, Any


class Files:
    """Reads files under one folder."""

    def __init__(self, root: str | os.PathLike[str] = ".") -> None:
        self._root = Path(os.path.abspath(root))

    def get_file(self, name: str = "", mode: str = "r", *, fname: str = "") -> IO[Any]:
        """Opens a file as UTF-8 text (`r`) or as bytes (`rb`). `fname` is Squirro's word for `name`."""
        name = name or fname
        if mode not in ("r", "rt", "rb"):
            raise ValueError(f"cannot open {name!r} with mode {mode!r}; these files are read-only, so use 'r' or 'rb'")
        path = self._path(name)
        if path is None:
            raise ValueError(f"{name!r} is outside {self._root}; move it there, or set the pipelet's `files`")
        return path.open(mode, encoding=None if mode == "rb" else "utf-8-sig")

    def exists(self, name: str = "", *, fname: str = "") -> bool:
        path = self._path(name or fname)
        return path is not None and path.exists()

    def _path(self, name: str) -> Path | None:
        # Links are not resolved, because a mounted ConfigMap is made of them.
        path = Path(os.path.normpath(self._root / name))
        return path if self._root in (path, *path.parents) else None
