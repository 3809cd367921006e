"""Finds a table's header, and describes the file to DuckDB's own readers."""

import codecs
import csv
import gzip
import io
import re
import shutil
import uuid
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..checks import InputError, check_choice
from .spellings import NULLS, literal

TEXT = (".csv", ".tsv", ".txt", ".tab", ".psv", ".dat")
PARQUET = (".parquet", ".pq")
ENCODINGS = ["utf-8", "utf-16", "cp1252", "latin-1"]
DAMAGE = (OSError, EOFError, UnicodeError, zlib.error)
HEADER_WITHIN = 50  # lines


@dataclass(frozen=True)
class RawTable:
    """Rows as they were given, before any column is converted.

    Attributes:
        label: What messages call it.
        reader: A call to a DuckDB reader that lacks its closing bracket, or a name.
        names: The column that DuckDB knows for each of the table's own headings.
        zones: The time zone of each column that has one.
        texts: The columns typed as text: True for those typed as categories.
        text: How to find a row's line again, if this is a text file.
    """

    label: str
    reader: str
    names: dict[str, str]
    zones: dict[str, str] = field(default_factory=dict)
    texts: dict[str, bool] = field(default_factory=dict)
    text: "TextFile | None" = None

    def place(self, row: int, column: str) -> str:
        """Where to find a value in row number `row`, counted from 1."""
        at = f"line {self.text.line_of(row)}" if self.text else f"row {row}"
        return f"{self.label}, {at}: {column}"

    def sql(self, options: str = "") -> str:
        """The table as it stands in a FROM clause."""
        return f"{self.reader}{options})" if "(" in self.reader else self.reader


@dataclass(frozen=True)
class TextFile:
    """Where the rows of a delimited file begin, and how they are written."""

    path: Path
    encoding: str
    separator: str
    skip: int
    options: str

    @property
    def reader(self) -> str:
        """As `RawTable.reader`."""
        packing = "gzip" if self.path.suffix.lower() == ".gz" else "none"
        return f"read_csv({_exact(self.path)}, compression='{packing}', {self.options}"

    def plain_copy(self, folder: Path) -> "TextFile":
        """A copy in `folder` as DuckDB needs it: UTF-8, with one kind of line end."""
        copy = folder / f"{uuid.uuid4().hex}.csv"
        keep = "surrogateescape"  # a wrong byte stays wrong, to be found by its line
        with (
            io.TextIOWrapper(_open(self.path), self.encoding, keep) as text,
            copy.open("w", encoding="utf-8", errors=keep) as out,
        ):
            shutil.copyfileobj(text, out)
        return replace(self, path=copy, encoding="utf-8")

    def is_whole(self) -> bool:
        """Check a gzipped file's checksum: DuckDB would read one that is cut short."""
        if self.path.suffix.lower() == ".gz":
            try:
                with gzip.open(self.path) as file:
                    file.seek(0, io.SEEK_END)
            except DAMAGE:
                return False
        return True

    def first_undecoded_line(self) -> int | None:
        """The first line that is not in the file's encoding, if any."""
        with suppress(*DAMAGE):
            lines = enumerate(read_lines(self.path, self.encoding), 1)
            return next((n for n, line in lines if "\ufffd" in line), None)
        return None

    def line_of(self, row: int) -> int:
        """The line on which row number `row`, counted from 1, ends."""
        lines = islice(read_lines(self.path, self.encoding), self.skip, None)
        reader = csv.reader(lines, delimiter=self.separator)
        try:
            next(islice(filter(None, reader), row - 1, None), None)
        except csv.Error:
            return self.skip + row
        return self.skip + reader.line_num


def plain_name(name: object) -> str:
    """One spelling for Person ID, person-id and PERSON_ID."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().lower())


def suffix(path: Path) -> str:
    """The file's format, looking past .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_table(path: Path) -> bool:
    """Whether this is a data file, not a lock, a checksum or a hidden copy."""
    return (
        suffix(path) in TEXT + PARQUET
        and not path.name.startswith((".", "_", "~$"))
        and path.is_file()
    )


def shards(path: Path) -> list[Path]:
    """The file itself, or the data files in a folder and the folders below it."""
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if is_table(file)
        and not file.name.lower().startswith(("readme", "license", "manifest"))
        and not any(part[0] in "._" for part in file.relative_to(path).parts)
    )


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """The lines of a text file, gzipped or not."""
    codec = "utf-8-sig" if encoding == "utf-8" else encoding
    with io.TextIOWrapper(_open(path), codec, errors="replace", newline="") as text:
        yield from text


def open_table(
    path: Path,
    known: Collection[str],
    encoding: str = "utf-8",
    quotes: bool = True,
    any_header: bool = False,
) -> RawTable | None:
    """Describe one file, or return None if it holds nothing at all.

    Args:
        path: A Parquet file or a delimited text file.
        known: Column names, of which the header is the first line to hold one.
        encoding: Of a text file that has no byte-order mark.
        quotes: False if a quotation mark in a tab-separated file is only text.
        any_header: Whether, failing `known`, the first full line is the header.
    """
    try:
        if suffix(path) in (".xlsx", ".xls", ".ods", ".zip"):
            raise InputError(f"{path.name} is not a text file. Save the table as CSV.")
        if suffix(path) in PARQUET:
            reader = f"read_parquet({_exact(path)}"
            return arrow_table(path.name, reader, pq.read_schema(path))
        check_choice("encoding", encoding, ENCODINGS)
        return _open_text(path, known, encoding, quotes, any_header)
    except (*DAMAGE, pa.ArrowException, csv.Error) as error:
        cause = getattr(error, "strerror", None) or "it is damaged or cut short"
    raise InputError(f"{path} cannot be read: {cause}.")


def arrow_table(label: str, reader: str, schema: pa.Schema) -> RawTable:
    """Describe typed columns."""
    zones = {f.name: f.type.tz for f in schema if getattr(f.type, "tz", None)}
    texts = {
        f.name: pa.types.is_dictionary(f.type)
        for f in schema
        if re.search("string|dictionary", str(f.type))
    }
    names = _distinct(label, schema.names, schema.names)
    return RawTable(label, reader, names, zones, texts)


def _open(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _exact(path: Path) -> str:
    """The path for DuckDB, which would take * ? and [ for wildcards."""
    return literal(re.sub(r"[*?[]", r"[\g<0>]", str(path.resolve())))


def _distinct(label: str, headings: list[str], columns: list[str]) -> dict[str, str]:
    names = [name.strip().lower() for name in headings]
    if twice := sorted({name for name in names if name and names.count(name) > 1}):
        raise InputError(f"{label} has two columns named {', '.join(twice)}.")
    return {h.strip(): c for h, c in zip(headings, columns, strict=True) if h.strip()}


def _open_text(
    path: Path, known: Collection[str], encoding: str, quotes: bool, any_header: bool
) -> RawTable | None:
    with _open(path) as file:
        if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            encoding = "utf-16"
    lines = list(islice(read_lines(path, encoding), HEADER_WITHIN))
    if not "".join(lines).strip():
        return None
    at, separator, headings = _find_header(path, lines, known, any_header)
    # sqlcmd and psql underline the header.
    underlined = re.fullmatch(r"-[-+,;|\s]*", "".join(lines[at + 1 : at + 2]))
    skip = at + (2 if underlined else 1)
    quoted = '"' in lines[at]
    quote = '"' if quotes or quoted or separator != "\t" else ""
    # R quotes all its text, so only a bare NA is a missing value.
    nulls = ", ".join(map(literal, [*NULLS, "NA"] if quoted else NULLS))
    columns = {f"c{i}": "VARCHAR" for i in range(len(headings))}
    options = (
        f"auto_detect=false, header=false, skip={skip}, columns={columns}, "
        f"delim={literal(separator)}, quote='{quote}', escape='{quote}', "
        f"nullstr=[{nulls}], allow_quoted_nulls=false, hive_partitioning=false"
    )
    text = TextFile(path, encoding, separator, skip, options)
    names = _distinct(path.name, headings, list(columns))
    return RawTable(path.name, text.reader, names, text=text)


def _find_header(
    path: Path, lines: list[str], known: Collection[str], any_header: bool
) -> tuple[int, str, list[str]]:
    """The header's position, its separator and its column names."""
    candidates = []
    for at, line in enumerate(lines):
        separator = max(",;\t|", key=line.count)
        headings = next(csv.reader([line], delimiter=separator), [])
        if any(plain_name(heading) in known for heading in headings):
            return at, separator, headings
        candidates.append((at, separator, headings))
    if any_header:
        filled = [sum(map(bool, headings)) for _, _, headings in candidates]
        return next(
            c for c, n in zip(candidates, filled, strict=True) if 2 * n > max(filled)
        )
    raise InputError(
        f"{path.name} has no header: none of its first {HEADER_WITHIN} lines names a "
        f"column such as {', '.join(list(known)[:3])}."
    )
