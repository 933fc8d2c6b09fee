"""Opens output files so that each is written whole or not at all, and never over an input."""

import codecs
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from hushcount.errors import InputError
from hushcount.platforms import disk

MANIFEST = "simulation.json"


@contextmanager
def replacing(path: Path, inputs: Iterable[str | os.PathLike[str]]) -> Iterator[BinaryIO]:
    """A file to write, which becomes `path` if all goes well. An input is never replaced."""
    if path.exists():
        if not path.is_file():
            raise InputError(f"{path}: is not a plain file; give another name to --out")
        if any(os.path.exists(source) and path.samefile(source) for source in inputs):
            raise InputError(f"{path}: is one of the inputs; give another name to --out")
    with ExitStack() as stack:
        try:
            file = stack.enter_context(disk.replacing(path))
        except OSError as cause:
            raise InputError(f"{path}: cannot be written: {cause.strerror}") from None
        if path.suffix.lower() == ".csv":
            file.write(codecs.BOM_UTF8)  # Without it, Excel garbles accents.
        yield file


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
def simulation_folder(folder: Path, names: list[str]) -> Iterator[dict[str, BinaryIO]]:
    """These files, open for writing. They replace only an earlier simulation's.

    Real reports may lie in a reports.jsonl, so a manifest of checksums says which files are ours.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; give a folder to --out")
    _check_ours(folder, names)
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / MANIFEST, ()) as manifest:
        with ExitStack() as results:
            yield {name: results.enter_context(replacing(folder / name, ())) for name in names}
            _check_ours(folder, names)  # again, after what may have been a long run
        written = _manifest(folder) | {name: _digest(folder / name) for name in names}
        manifest.write(json.dumps({"hushcount_simulation": written}, indent=2).encode() + b"\n")
