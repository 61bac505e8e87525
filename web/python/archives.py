"""Writes the zip files of Python code that the worker loads. build.js runs it in Pyodide.

Compiling modules took most of a start, so those that a run imports go in as bytecode. The others
stay as source, which is smaller and is there if some rare path asks for it.
"""

import marshal
import re
import sys
import zipfile
from collections.abc import Iterable
from importlib.util import MAGIC_NUMBER
from pathlib import Path

import bridge
import numpy as np

from musicality import Rhythm
from musicality.formats import format_rhythm

_UNUSED = re.compile(
    r"/(tests|__pycache__)/|\.(pyi|pxd|h|a)$|_tests\.|lapack_lite|/RECORD$"
    r"|^numpy/(f2py|random|testing|_pyinstaller|_core/(lib|include|_simd))"
    r"|^musicality/(?!network|postprocess|rhythm|formats)\w+/"
)


def write_archives(standard_library: str, packages: list[str], folder: str) -> None:
    # NumPy and the writers import some modules only when they are first called.
    np.median(np.unique(np.abs(np.fft.rfft([0, 1]))))
    for name in bridge.FORMATS:
        format_rhythm(Rhythm([0, 1], [1, 2], [1, 2]), name)
    with zipfile.ZipFile(standard_library) as source:
        modules = ((name, source.read(name)) for name in source.namelist())
        _write_zip(Path(folder, "stdlib.zip"), modules)
    paths = {
        path.relative_to(root).as_posix(): path
        for root in packages
        for path in sorted(Path(root).rglob("*"))
        if path.is_file()
    }
    used = ((name, path.read_bytes()) for name, path in paths.items() if not _UNUSED.search(name))
    _write_zip(Path(folder, "packages.zip"), used)


def _write_zip(path: Path, files: Iterable[tuple[str, bytes]]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files:
            module = name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            if name.endswith(".py") and module in sys.modules:
                code = compile(content, name, "exec", dont_inherit=True, optimize=2)
                name, content = f"{name}c", MAGIC_NUMBER + bytes(12) + marshal.dumps(code)
            # A bare `ZipInfo` has a fixed date, so the same code gives the same file.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
