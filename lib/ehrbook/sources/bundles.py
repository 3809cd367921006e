"""Reads a set of thousands of small files, one for each stay, as one table."""

import codecs
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from ..checks import InputError, check_choice
from ..progress import progress

_ARCHIVE = r"(\.zip|\.tar\.gz|\.tgz|\.tar)?"


def find_sets(folder: str | Path, names: dict[str, str], sets: Any) -> dict[str, Path]:
    """The folder or archive of each wanted set.

    Args:
        folder: Holds the sets, at most one folder down; or is one set itself.
        names: For each set's letter, a pattern for its name.
        sets: A letter or several, or None for all that are there.
    """
    root = Path(folder).expanduser()
    if not root.exists():
        raise InputError(f"There is no folder {root}.")
    candidates = [root]
    if root.is_dir():
        inside = sorted(root.iterdir())
        nested = [path for path in inside if path.name.lower() == "training"]
        candidates = [*inside, *(p for d in nested for p in d.glob("*set*")), root]
    found: dict[str, Path] = {}
    for letter, name in names.items():
        pattern = re.compile(f"({name}){_ARCHIVE}", re.IGNORECASE)
        if copies := [path for path in candidates if pattern.fullmatch(path.name)]:
            # An archive is whole, where its unpacked copy may not be.
            found[letter] = min(copies, key=Path.is_dir)
    if not found:
        example = next(iter(names.values())).split("|")[0]
        raise InputError(f"{root} holds no set, such as {example} or {example}.tar.gz.")
    if sets is None:
        return found
    letters = re.findall(r"[^\s,]", sets) if isinstance(sets, str) else sets
    if not isinstance(letters, Iterable) or not (letters := list(letters)):
        raise InputError(f"sets must be a letter or a list of letters, not {sets!r}.")
    wanted = {check_choice("sets", str(letter).lower(), found) for letter in letters}
    return {letter: path for letter, path in found.items() if letter in wanted}


@dataclass(frozen=True)
class Bundle:
    """The rows of one set's files.

    Attributes:
        label: The set's name.
        numbers: [files] the number in each file's name, in rising order.
        file: [rows] the file that each row came from.
        rows: The rows, under the header's names in lower case.
    """

    label: str
    numbers: np.ndarray
    file: np.ndarray
    rows: pa.Table

    def refuse(self, row: int, cause: str) -> InputError:
        """An error that gives a row's place. A file's name is an id, so is hidden."""
        file = self.file[row]
        line = row - np.searchsorted(self.file, file) + 2
        return InputError(
            f"{self.label}, file {file + 1} in order of name, line {line}: {cause}."
        )


def read_bundle(
    path: Path, pattern: str, separator: str, required: dict[str, pa.DataType]
) -> Bundle:
    """Read the files of a folder or archive whose names match `pattern`.

    The pattern's group is the stay's number. Columns past `required` are numbers.
    """
    files: dict[int, bytes] = {}
    try:
        for name, data in progress(_members(path, pattern), f"Reading {path.name}"):
            if files.setdefault(int(re.sub(pattern, r"\1", name)), data) != data:
                raise InputError(f"{path.name} holds two different files of one name.")
    except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error):
        raise InputError(
            f"{path} cannot be read: it is damaged or cut short."
        ) from None
    if not files:
        raise InputError(f"{path} holds no patients' files.")

    numbers, bodies, header = sorted(files), [], None
    for position, number in enumerate(numbers, 1):
        first, _, body = (
            files.pop(number).removeprefix(codecs.BOM_UTF8).partition(b"\n")
        )
        names = first.decode(errors="replace").replace('"', "").split(separator)
        lower = [name.strip().lower() for name in names]
        header = header or lower
        if lower != header or not set(required) <= set(lower):
            raise InputError(
                f"{path.name}, file {position} in order of name: line 1 must be the "
                f"same header as in the others, with {separator.join(required)}."
            )
        bodies.append(body.rstrip() + b"\n")
    file = np.repeat(np.arange(len(bodies)), [body.count(b"\n") for body in bodies])
    text = pa.py_buffer(b"".join(bodies))
    del bodies
    types = dict.fromkeys(lower, pa.float64()) | required
    empty = Bundle(path.name, np.array(numbers), file, pa.table({}))
    for threads in (True, False):  # only one thread can tell the row of a fault
        try:
            rows = csv.read_csv(
                pa.BufferReader(text),
                csv.ReadOptions(use_threads=threads, column_names=lower),
                csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
                csv.ConvertOptions(column_types=types),
            )
        except pa.ArrowInvalid as error:
            row = re.search(r"Row #(\d+)", str(error))
        else:
            if len(rows) == len(file):
                return Bundle(path.name, empty.numbers, file, rows)
            row = None
    if row is None:
        raise InputError(f"{path.name} holds a file whose lines cannot be told apart.")
    cause = f"it must have {len(lower)} fields, and numbers as its values"
    raise empty.refuse(min(int(row[1]), len(file)) - 1, cause)


def _members(path: Path, pattern: str) -> Iterator[tuple[str, bytes]]:
    """The name and content of each matching file. Nothing is unpacked to disk."""

    def wanted(name: str) -> bool:
        return bool(re.fullmatch(pattern, name.rpartition("/")[2]))

    if path.is_dir():
        for file in path.rglob("*"):
            if wanted(file.name):
                yield file.name, file.read_bytes()
    elif path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            for name in filter(wanted, zipped.namelist()):
                yield name.rpartition("/")[2], zipped.read(name)
    else:
        with tarfile.open(path) as tar:
            for member in tar:
                if (
                    member.isfile()
                    and wanted(member.name)
                    and (data := tar.extractfile(member))
                ):
                    yield member.name.rpartition("/")[2], data.read()
