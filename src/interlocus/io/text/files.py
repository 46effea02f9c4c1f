"""This module opens local files, compressed or not, as bytes, as lines of text, or as the rows of a workbook."""

import contextlib
import gzip
import hashlib
import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

import chardet

from interlocus.errors import InputError, some_of
from interlocus.progress import Advance, notes

_BLOCK = 1 << 23  # bytes: large enough to show the encoding, and small beside the genotypes
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_NO_BREAK_SPACE = re.compile("[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{FIGURE SPACE}]")
_GZIP_START, ZIP_START = b"\x1f\x8b", b"PK\x03\x04"

_XLS_START = b"\xd0\xcf\x11\xe0"
_MANIFESTS = {"[Content_Types].xml", "META-INF/manifest.xml"}  # of Excel's and of OpenDocument's zip archives


def existing(path: str | Path) -> Path:
    """Return the path of a file, and refuse one that is absent or is a folder."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file.")
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a file.")
    return path


def file_identity(path: str | Path) -> dict[str, Any]:
    """Return a file's entry in `run.json`. A pipe can be read only once, so it gets no size or checksum."""
    if not existing(path).is_file():
        return {"path": str(path), "bytes": None, "sha256": None}
    with Path(path).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return {"path": str(path), "bytes": Path(path).stat().st_size, "sha256": digest}


def _only_member(path: str | Path, file: IO[bytes]) -> io.BufferedIOBase:
    if not file.seekable():
        raise InputError(f"{path} is a zip archive or a workbook from a pipe. Save it as a file.")
    archive = zipfile.ZipFile(file)
    # macOS adds a hidden companion to each file that it zips.
    names = [name for name in archive.namelist() if not (name.endswith("/") or name.startswith("__MACOSX/"))]
    if len(names) != 1:
        raise InputError(f"{path} is a zip archive of {len(names):,} files ({some_of(names, 3)}). Unzip it first.")
    try:
        return cast(io.BufferedIOBase, archive.open(names[0]))
    except RuntimeError:
        raise InputError(f"{path} needs a password, or is compressed in an unusual way. Unzip it first.") from None


@contextlib.contextmanager
def _unpacking(path: str | Path) -> Iterator[tuple[io.BufferedIOBase, io.BufferedReader]]:
    """The content, and the file as it is stored: plain, in gzip, or alone in a zip archive."""
    with existing(path).open("rb") as file:
        start = file.peek(len(ZIP_START))
        try:
            if start.startswith(ZIP_START):
                yield _only_member(path, file), file
            elif start.startswith(_GZIP_START):
                yield gzip.GzipFile(fileobj=file), file
            else:
                yield file, file
        except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, NotImplementedError, zlib.error) as error:
            kind = "zip archive or Excel workbook" if start.startswith(ZIP_START) else "gzip file"
            raise InputError(f"{path}: the {kind} is damaged or cut short ({error}).") from None


@contextlib.contextmanager
def unpacked(path: str | Path) -> Iterator[io.BufferedIOBase]:
    """Open a file's content as bytes, whether it is plain, in gzip, or alone in a zip archive."""
    with _unpacking(path) as (file, _):
        yield file


def first_bytes(path: str | Path, count: int = 64) -> bytes:
    """Return the start of a file's unpacked content."""
    with unpacked(path) as file:
        return file.read(count)


def plain_text(text: str) -> str:
    """Return one spelling for what looks the same. macOS spells accents apart, and web pages give no-break spaces."""
    if text.isascii():
        return text
    return _NO_BREAK_SPACE.sub(" ", unicodedata.normalize("NFC", text))


def text_lines(path: str | Path, advance: Advance | None = None) -> Iterator[str]:
    """Yield the lines without their ends. The first block decides the encoding. `advance` hears of the bytes read."""
    with _unpacking(path) as (file, stored):
        not_text = InputError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252."
            if stored.seekable()
            else f"{path} is a pipe, and does not hold text. Save a BCF or a workbook as a file."
        )
        content = io.BufferedReader(cast(io.RawIOBase, file), _BLOCK)
        position = 0
        encoding = chardet.detect(content.peek(), max_bytes=_BLOCK, include_encodings=_ENCODINGS)["encoding"]
        if not encoding:
            raise not_text
        try:
            with io.TextIOWrapper(content, encoding) as lines:
                for line in lines:
                    if "\0" in line:
                        raise not_text
                    yield plain_text(line.removesuffix("\n"))
                    if advance and stored.seekable() and stored.tell() > position:
                        advance(stored.tell() - position)
                        position = stored.tell()
        except UnicodeError:
            raise not_text from None


def is_workbook(path: Path) -> bool:
    """Say whether the file is a workbook of Excel or of OpenDocument, by its content."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(4)
    if start != ZIP_START:
        return start == _XLS_START
    try:
        with zipfile.ZipFile(path) as archive:
            return not _MANIFESTS.isdisjoint(archive.namelist())
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError):
        return True  # its reader names the damage


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return plain_text(str(value)).strip()


def workbook_rows(path: Path) -> list[tuple[int, list[str]]]:
    """Return the numbered rows of the first visible sheet that has any, without blank rows and leading columns."""
    import python_calamine

    try:
        with path.open("rb") as file:
            book = python_calamine.CalamineWorkbook.from_filelike(file)
        visible = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == python_calamine.SheetVisibleEnum.Visible
            and sheet.typ == python_calamine.SheetTypeEnum.WorkSheet
        ]
        opened = (book.get_sheet_by_name(name, load_merged_cells=False) for name in visible)
        sheets = [sheet for sheet in opened if sheet.start is not None]
        if not sheets:
            return []
        rows = sheets[0].to_python()
    except python_calamine.CalamineError as error:
        raise InputError(f"{path} is a damaged Excel workbook or zip archive ({error}).") from None
    if len(sheets) > 1:
        notes.warning(f"{path} has {len(sheets)} sheets. Only the first, {sheets[0].name}, is read.")
    texts = ([_text(value) for value in row] for row in rows)
    first_line = 1 + (sheets[0].start or (0, 0))[0]
    return [(line, cells) for line, cells in enumerate(texts, first_line) if any(cells)]
