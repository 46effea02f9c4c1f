"""Excel workbooks, through python-calamine."""

import zipfile
from pathlib import Path

from interlocus.errors import InputError
from interlocus.io.text.files import ZIP_START, plain_text
from interlocus.progress import notes

_XLS_START = b"\xd0\xcf\x11\xe0"
_MANIFESTS = {"[Content_Types].xml", "META-INF/manifest.xml"}  # of Excel's and of OpenDocument's zip archives


def is_workbook(path: Path) -> bool:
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
    """The numbered rows of the first visible sheet that has any, without blank rows and leading blank columns."""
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
