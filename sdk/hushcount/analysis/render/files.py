"""Writing results: a file appears whole or not at all, and replaces nothing unasked."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hushcount.errors import InputError

MANIFEST = "simulation.json"


@contextmanager
def _workspace(folder: Path, target: Path) -> Iterator[Path]:
    """A hidden folder on the target's disk, so that a finished file can be renamed into place."""
    try:
        scratch = tempfile.TemporaryDirectory(prefix=".hushcount-", dir=folder)
    except OSError as cause:
        raise InputError(f"{target}: cannot be written: {cause.strerror}") from None
    with scratch as name:
        yield Path(name)


@contextmanager
def replacing(path: Path, inputs: Iterable[str | os.PathLike[str]]) -> Iterator[Path]:
    """Gives a path to write, which becomes `path` if all goes well. An input is never replaced."""
    if path.exists():
        if not path.is_file():
            raise InputError(f"{path}: is not a plain file; give another name to --out")
        if any(os.path.exists(source) and path.samefile(source) for source in inputs):
            raise InputError(f"{path}: is one of the inputs; give another name to --out")
    real = path.resolve()
    with _workspace(real.parent, path) as scratch:
        yield scratch / path.name
        (scratch / path.name).replace(real)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _manifest(folder: Path) -> dict[str, str]:
    """The checksums of what earlier simulations wrote here."""
    try:
        with (folder / MANIFEST).open("rb") as file:
            return dict(json.loads(file.read(1 << 16))["hushcount_simulation"])
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return {}


def _check_ours(folder: Path, names: list[str]) -> None:
    known = _manifest(folder)
    for path in (folder / name for name in (*names, MANIFEST)):
        if not os.path.lexists(path) or (known and path.name == MANIFEST):
            continue
        if path.name not in known or not path.is_file() or _digest(path) != known[path.name]:
            raise InputError(
                f"{path}: exists, and is not as a simulation left it; "
                "move it, or give another folder to --out"
            )


@contextmanager
def simulation_folder(folder: Path, names: list[str]) -> Iterator[Path]:
    """Gives a folder to write these files in. They replace only an earlier simulation's.

    Real reports may lie in a reports.jsonl, so a manifest of checksums says which files are ours.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; give a folder to --out")
    _check_ours(folder, names)
    folder.mkdir(parents=True, exist_ok=True)
    with _workspace(folder, folder) as scratch:
        yield scratch
        _check_ours(folder, names)  # again, after what may have been a long run
        written = _manifest(folder) | {name: _digest(scratch / name) for name in names}
        manifest = json.dumps({"hushcount_simulation": written}, indent=2) + "\n"
        (scratch / MANIFEST).write_text(manifest, encoding="ascii")
        for name in (*names, MANIFEST):
            (scratch / name).replace(folder / name)
