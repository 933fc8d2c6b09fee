"""Writing results without harm: a file appears whole or not at all, and replaces nothing unasked."""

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


def _ours(folder: Path, names: Iterable[str]) -> set[str]:
    """The files among these that an earlier simulation wrote, and nobody has changed since."""
    try:
        with (folder / MANIFEST).open("rb") as file:
            digests = dict(json.loads(file.read(1 << 16))["hushcount_simulation"])
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return set()
    present = [name for name in names if name in digests and (folder / name).is_file()]
    return {MANIFEST, *(name for name in present if _digest(folder / name) == digests[name])}


@contextmanager
def simulation_folder(folder: Path, names: list[str]) -> Iterator[Path]:
    """Gives a folder to write these files in. They replace only an earlier simulation's.

    Real reports may lie in a reports.jsonl, so a manifest of checksums says which files are ours.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; give a folder to --out")
    ours = _ours(folder, names)
    for name in (*names, MANIFEST):
        if os.path.lexists(folder / name) and name not in ours:
            raise InputError(
                f"{folder / name}: exists, and is not as a simulation left it; "
                "move it, or give another folder to --out"
            )
    folder.mkdir(parents=True, exist_ok=True)
    with _workspace(folder, folder) as scratch:
        yield scratch
        written = {name: _digest(scratch / name) for name in names}
        manifest = json.dumps({"hushcount_simulation": written}, indent=2) + "\n"
        (scratch / MANIFEST).write_text(manifest, encoding="ascii")
        for name in (*names, MANIFEST):
            (scratch / name).replace(folder / name)
