"""ccache for OpenCL: compile a program once, then start with nothing left to compile.

Call `enable` before the first OpenCL call, of PyOpenCL or of anything else. `counters` and
`last_miss` then say what the cache did. `apps` lists the apps that have used the cache, and
`stats`, `why`, `clear` and others look after one of them.
"""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass, fields
from typing import Literal, get_args

from . import _layer
from ._apps import (
    CommandError,
    apps,
    clear,
    export,
    gc,
    log,
    ls,
    pull,
    push,
    rebuild,
    stats,
    why,
)

__all__ = [
    "CommandError",
    "Counters",
    "Miss",
    "Mode",
    "TooLateError",
    "apps",
    "clear",
    "counters",
    "enable",
    "export",
    "gc",
    "last_miss",
    "log",
    "ls",
    "pull",
    "push",
    "rebuild",
    "stats",
    "why",
]

Mode = Literal["on", "off", "read-only", "refresh"]
"""Whether the cache is read and written. `refresh` compiles again and replaces entries."""


class TooLateError(RuntimeError):
    """`enable` was called after OpenCL had started without it."""


@dataclass(frozen=True)
class Counters:
    """What this process has built. A forked process starts from its parent's counts."""

    hits: int
    """Builds that were loaded."""
    hits_that_compiled: int
    """Those after which the driver compiled all the same, as for a new work-group shape."""
    misses: int
    """Builds that were compiled for want of an entry."""
    bypasses: int
    """Builds that went around the cache."""
    saved_seconds: float
    """What the hits took to compile when they were stored, less what they took now."""


@dataclass(frozen=True)
class Miss:
    """A build that was compiled, and why."""

    program: str
    """Its name in `clstash log`, which is that of its first kernel."""
    outcome: Literal["miss", "bypass"]
    cause: str
    """The class of the reason, such as `new` or `header-changed`."""
    reason: str
    """For a person to read, such as `header common.h changed`."""


_enabling = threading.Lock()


def enable(
    *,
    dir: str | os.PathLike[str] | None = None,
    mode: Mode | None = None,
    app: str | None = None,
) -> None:
    """Puts the cache under all OpenCL in this process, and in those that it starts from now on.

    `dir`, `mode` and `app` take the place of `CLSTASH_DIR`, `CLSTASH_MODE` and `CLSTASH_APP`, the
    name under which `apps` lists this script. The other variables and the config file apply as
    usual. Calling it again, or under `clstash run`, is harmless.

    Raises `TooLateError` if OpenCL has started without the cache, or with other settings than
    these, and `ValueError` for a wrong argument. Nothing is changed then.
    """
    settings: dict[str, str] = {}
    if app:
        settings["CLSTASH_APP"] = app
    if dir is not None:
        if not os.fspath(dir):
            raise ValueError("dir is empty")
        settings["CLSTASH_DIR"] = os.path.abspath(os.path.expanduser(dir))
    if mode is not None:
        if mode not in get_args(Mode):
            raise ValueError(
                f"mode is {mode!r}, and not one of {', '.join(get_args(Mode))}"
            )
        settings["CLSTASH_MODE"] = mode

    with _enabling:
        changed = [
            name for name, value in settings.items() if os.environ.get(name) != value
        ]
        if _layer.attached() and not changed:
            return
        state = _layer.state()
        if state["started_without"] and settings.get("CLSTASH_MODE") != "off":
            raise TooLateError(
                f"OpenCL has started without the cache: {state['started_without']} is loaded. "
                "Put `import clstash; clstash.enable()` before the other imports, and restart "
                "Python or the notebook's kernel."
            )
        if state["is_started"] and changed:
            raise TooLateError(
                f"the cache has started with another {' and '.join(changed)}. To change that, "
                "restart Python or the notebook's kernel."
            )
        if not state["is_started"]:
            # The settings are read at the first build, and the working folder may change by then.
            os.environ.update(state["absolute_paths"])
        os.environ.update(settings)
        _layer.attach()


def counters() -> Counters:
    """The hits, misses and bypasses of this process so far."""
    state = _layer.state()
    return Counters(**{field.name: state[field.name] for field in fields(Counters)})


def last_miss() -> Miss | None:
    """The last build of this process that was not a hit, if there was one."""
    miss = _layer.state()["last_miss"]
    return None if miss is None else Miss(**miss)
