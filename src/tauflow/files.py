"""Write output files without ever losing or damaging what was there."""

import csv
import io
import itertools
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from .errors import TauflowError

PathLike = str | os.PathLike[str]


@contextmanager
def replace_atomically(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of ``path`` only once it is complete.

    After an error, Ctrl-C or a kill, ``path`` is as it was. A replaced file keeps its permissions,
    a symbolic link is followed, and a device, a pipe or ``/dev/stdout`` is written to directly.
    """
    if _is_stream(Path(path)):
        if (number := _descriptor(Path(path))) is not None:
            sys.stdout.flush()
        # Opening it again by name would empty a file that the shell opened with >>.
        with open(path if number is None else os.dup(number), "wb") as stream:
            yield stream
        return
    _check_replaceable(path)
    target = Path(path).resolve()
    # Not tempfile, whose files only their owner may read.
    partial = target.with_name(f".tauflow-{secrets.token_hex(8)}.partial")
    try:
        with _blaming_the_folder(path, target.parent):
            file = partial.open("xb")
        with file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    except OSError as error:
        if error.filename is None:  # As from a full disk.
            error.filename = os.fspath(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def check_writable(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse an output path that cannot be written, or is one of ``inputs``, under any name."""
    target = Path(path)
    if target.is_file() and any(_same_file(target, s) for s in inputs if s is not None):
        raise TauflowError(f"{path} is an input of this command. Choose another output name.")
    if not _is_stream(target):
        _check_replaceable(path)
        folder = target.resolve().parent
        with _blaming_the_folder(path, folder):
            tempfile.TemporaryFile(dir=folder).close()


def _check_replaceable(path: PathLike) -> None:
    if os.path.isdir(path):
        raise TauflowError(f"Cannot write {path}: it is a folder. Give a file name.")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise TauflowError(f"Cannot write {path}: it is read-only. Choose another name.")


@contextmanager
def _blaming_the_folder(path: PathLike, folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TauflowError(
            f"Cannot write {path} in {folder}: {error.strerror}. Choose another folder."
        ) from None


def unused_name(path: str) -> str:
    """Return ``path`` or, if that exists, the same with a number before its suffix."""
    stem, suffix = os.path.splitext(path)
    names = itertools.chain([path], (f"{stem}-{n}{suffix}" for n in itertools.count(2)))
    return next(name for name in names if not os.path.lexists(name))


def new_folder(path: PathLike | None, default: str) -> Path:
    """Make a folder for results: ``path`` if it is new or empty, or ``default`` with a number."""
    folder = Path(unused_name(default) if path is None else path)
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise TauflowError(f"The folder {folder} is not empty. Name a new one.")
    check_writable(folder / "results")
    return folder


def write_csv(path: PathLike | None, columns: Mapping[str, Iterable[Any]]) -> None:
    """Write ``{heading: values}`` as CSV, to standard output if ``path`` is None or ``"-"``.

    Numbers keep every digit and NaN is an empty field. Text that a spreadsheet would run as a
    formula gets a leading apostrophe.

    Examples
    --------
    >>> write_csv(None, {"time": [0, 1], "=x": [-1.5, float("nan")]})
    time,'=x
    0,-1.5
    1,
    """
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows(zip(*(map(_cell, values) for values in columns.values()), strict=True))
    if path is None or path == "-":
        sys.stdout.write(text.getvalue())
    else:
        with replace_atomically(path) as file:
            file.write(text.getvalue().encode())


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        text = " ".join(value.splitlines())
        return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return "" if value != value else value  # Only NaN differs from itself.


def _same_file(target: Path, source: PathLike) -> bool:
    """Say whether ``source``, or standard input for ``"-"``, is the file ``target``."""
    try:
        return os.path.samestat(target.stat(), os.stat(0 if source == "-" else source))
    except OSError:  # Not a file: equations may be given as their text.
        return False


def _is_stream(path: Path) -> bool:
    return _descriptor(path) is not None if path.is_file() else path.exists() and not path.is_dir()


def _descriptor(path: Path) -> int | None:
    """Return the open file descriptor that an existing path stands for, as ``/dev/stdout`` does."""
    if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
        return int(path.name)
    return _descriptor(path.parent / path.readlink()) if path.is_symlink() else None
