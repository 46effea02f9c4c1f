"""The columns that an option such as --pheno-name chooses from a header."""

import re
from collections.abc import Sequence
from pathlib import Path

from interlocus.errors import InputError, some_of


def find_column(path: Path, names: Sequence[str], wanted: str, option: str) -> int:
    """Where a name stands in a header. Letter case matters only where it tells two columns apart."""
    matches = [k for k, name in enumerate(names) if name == wanted]
    matches = matches or [k for k, name in enumerate(names) if name.lower() == wanted.lower()]
    if len(matches) != 1:
        cause = "several columns are" if matches else "no column is"
        raise InputError(f"{path}: {cause} named {wanted} ({option}). Its columns are {some_of(names, 12)}.")
    return matches[0]


def parted(text: str, names: Sequence[str]) -> list[str]:
    """The names in a list with commas. A comma stays where a column's name holds it."""
    known, parts, found = {name.lower() for name in names}, text.split(","), []
    while parts:
        joined = (count for count in range(len(parts), 1, -1) if ",".join(parts[:count]).strip().lower() in known)
        count = next(joined, 1)
        found.append(",".join(parts[:count]).strip())
        del parts[:count]
    return [name for name in found if name]


def _ends(name: str, names: Sequence[str]) -> tuple[str, str]:
    """The first and last column of a range, or else the name twice. A column's own name may hold hyphens."""
    known = {each.lower() for each in names if each}
    if name.lower() not in known:
        for hyphen in re.finditer("-", name):
            first, last = name[: hyphen.start()], name[hyphen.end() :]
            if first.lower() in known and last.lower() in known:
                return first, last
    return name, name


def find_columns(path: Path, names: Sequence[str], asked: Sequence[str], option: str) -> list[int]:
    """Where these stand in a header, each once. Each may be a name, several with commas, or a range: PC1-PC10."""
    indices: list[int] = []
    for name in (name for text in asked for name in parted(text, names)):
        start, stop = sorted(find_column(path, names, end, option) for end in _ends(name, names))
        indices += range(start, stop + 1)
    return list(dict.fromkeys(indices))
