"""The layer and the command that the wheel installs beside this package."""

from __future__ import annotations

import atexit
import ctypes
import json
import multiprocessing.util
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

_FILE = "libclstash_layer.so"


def installed(relative: str) -> str:
    # The prefix is at most `lib/python3.X/site-packages` above the package.
    for prefix in Path(os.path.abspath(__file__)).parents[1:5]:
        if (prefix / relative).is_file():
            return str(prefix / relative)
    raise FileNotFoundError(f"{relative} is missing: install clstash's wheel again")


def attached() -> str | None:
    """The layer that `clstash run` or an earlier `attach` has named to the loader."""
    return os.environ.get("CLSTASH_RUN_LAYERS", "").split(os.pathsep)[0] or None


def _always_on() -> str | None:
    """The layer of `clstash enable`, which serves this process unless `attach` names another."""
    first = os.environ.get("OPENCL_LAYERS", "").split(os.pathsep)[0]
    for path in (first, f"/etc/clstash/{_FILE}"):
        if os.path.basename(path) == _FILE and os.path.isfile(path):
            return path
    return None


def _path() -> str:
    return attached() or _always_on() or installed(f"lib/clstash/{_FILE}")


def state() -> dict[str, Any]:
    """What the layer knows of this process."""
    answers: list[bytes] = []
    listener = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(answers.append)
    ctypes.CDLL(_path()).clstash_layer_state(listener)
    return dict(json.loads(answers[0]))


def attach() -> None:
    """Sets this process up as `clstash run` would have."""
    if attached():
        return
    asked = subprocess.run(
        [installed("bin/clstash"), "attach", "--", sys.executable or "python3"],
        env={**os.environ, "CLSTASH_LAYER": _path()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if asked.stderr:
        warnings.warn(
            f"clstash: {os.fsdecode(asked.stderr).strip()}",
            RuntimeWarning,
            stacklevel=3,
        )
    steps = os.fsdecode(asked.stdout).split("\0")[:-1]
    for step in steps:
        verb, subject = step.split(" ", 1)
        if verb == "set":
            name, value = subject.split("=", 1)
            os.environ[name] = value
        elif verb == "load":
            ctypes.CDLL(subject)
        elif verb == "remove-at-exit":
            atexit.register(_remove, subject, os.getpid())
    # PyOpenCL reads this variable as it is imported.
    if "set PYOPENCL_NO_CACHE=1" in steps and "pyopencl" in sys.modules:
        vars(sys.modules["pyopencl"])["_PYOPENCL_NO_CACHE"] = True


def _remove(folder: str, owner: int) -> None:
    """A forked child inherits this handler, and must leave the folder to its parent."""
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def _end_process() -> None:
    if attached() and multiprocessing.parent_process():
        ctypes.CDLL(_path()).clDeinitLayer()
    elif attached() and "multiprocessing.popen_fork" in sys.modules:
        # A pool kills its workers as soon as it has their results.
        ctypes.CDLL(_path()).clstash_collect_for_killed()


def _watch_worker(_: object) -> None:
    """A forked worker ends by `os._exit`, and would skip its last look for launch code."""
    multiprocessing.util.Finalize(None, _end_process, exitpriority=-100)


_watch_worker(None)
multiprocessing.util.register_after_fork(_watch_worker, _watch_worker)
