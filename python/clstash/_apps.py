"""Looking after the cache, app by app.

Each function runs the command of its name, and gives what that prints with `--json`.
`clstash COMMAND --help` describes the fields.
"""

from __future__ import annotations

import json
import os
import subprocess
from typing import Any

from . import _layer


class CommandError(RuntimeError):
    """The command failed. For an unknown app, the message lists the nearest names."""


def _run(*words: str, **flags: object) -> list[dict[str, Any]]:
    given = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in flags.items()
        if value is not None and value is not False
    ]
    done = subprocess.run(
        [_layer.installed("bin/clstash"), words[0], "--json", *given, "--", *words[1:]],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if done.returncode != 0:
        raise CommandError(os.fsdecode(done.stderr).strip())
    return [json.loads(line) for line in done.stdout.splitlines()]


def apps() -> list[dict[str, Any]]:
    """Each app's `name`, `programs`, `size`, `used`, `starts`, `wait_ms`, `saved_ms` and `keys`."""
    return _run("apps")


def stats(app: str | None = None) -> dict[str, Any]:
    """The hits, misses and bypasses of all processes, or of one app's."""
    return _run("stats", app=app)[0]


def ls(app: str | None = None) -> list[dict[str, Any]]:
    """The entries."""
    return _run("ls", app=app)


def log(app: str | None = None) -> list[dict[str, Any]]:
    """The recent builds, oldest first."""
    return _run("log", app=app)


def why(app: str | None = None) -> dict[str, Any] | None:
    """The last build that compiled, with its `reason` and `advice`, if there was one."""
    return next(iter(_run("why", app=app)), None)


def clear(app: str, *, dry_run: bool = False) -> dict[str, Any]:
    """Removes an app's entries, except those that another app uses."""
    return _run("clear", app=app, dry_run=dry_run)[0]


def gc(
    app: str | None = None,
    *,
    max_size: str | None = None,
    older_than: str | None = None,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Removes entries by a size such as `"500MiB"`, or by an age such as `"30d"`."""
    rules = {"max_size": max_size, "older_than": older_than}
    return _run("gc", app=app, dry_run=dry_run, **rules)[0]


def export(
    file: str | os.PathLike[str], app: str | None = None, *, recipes_only: bool = False
) -> dict[str, Any]:
    """Writes a bundle."""
    return _run("export", os.fspath(file), app=app, recipes_only=recipes_only)[0]


def push(app: str | None = None) -> dict[str, Any]:
    """Sends entries to the remote that the settings name."""
    return _run("push", app=app)[0]


def pull(app: str | None = None) -> dict[str, Any]:
    """Fetches entries from the remote that the settings name."""
    return _run("pull", app=app)[0]


def rebuild(app: str | None = None) -> list[dict[str, Any]]:
    """Compiles the stored programs again where an upgrade has outdated them."""
    return _run("rebuild", app=app)
