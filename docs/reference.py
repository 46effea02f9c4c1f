"""Write the pages that are made from the code: `python docs/reference.py`. A test holds them to it."""

import collections
import inspect
import itertools
import re
from pathlib import Path

import interlocus
from interlocus.results.schemas import SCHEMAS
from interlocus.results.tsv import file_of

NOTICE = "<!-- Made by docs/reference.py. Change the code, and run that. -->"
METHODS = {"Study": ("from_arrays", "take", "for_trait"), "Result": ("plot", "write")}


def _parts(thing):
    """A docstring's opening, and its sections by heading."""
    opening, *rest = re.split(r"(?m)^(\w+)\n-{3,}\n", inspect.getdoc(thing))
    return opening.strip(), dict(zip(rest[::2], rest[1::2], strict=True))


def _rows(thing):
    """Each parameter's row of a table, by its name."""
    found = re.findall(r"(?m)^(\w+) : (.*)\n((?:    .*\n?)+)", _parts(thing)[1].get("Parameters", ""))
    return {name: f"| `{name}` | {kind} | {' '.join(meaning.split())} |" for name, kind, meaning in found}


def _table_of(rows):
    return "\n".join(["| Parameter | Type | Meaning |", "|---|---|---|", *rows])


def _shared_options():
    """The row of each keyword that several functions take in the same sense, with the names of those functions."""
    takers = collections.defaultdict(list)
    for name in sorted(filter(str.islower, interlocus.__all__)):
        parameters = inspect.signature(function := getattr(interlocus, name)).parameters
        for option, row in _rows(function).items():
            if parameters[option].kind is inspect.Parameter.KEYWORD_ONLY:
                takers[row].append(name)
    return {row: tuple(names) for row, names in takers.items() if names[1:]}


def _section(heading, text):
    if heading == "Examples":
        return f"```pycon\n{text.strip()}\n```"
    return f"**{heading}:** " + " ".join(text.strip().replace("\n    ", ". ", heading == "Returns").split())


def _entry(name, thing, shared):
    (opening, sections), rows = _parts(thing), list(_rows(thing).values())
    own = [row for row in rows if name not in shared.get(row, ())]
    parts = [f"## `{name}`", opening, *[_table_of(own)] * bool(own)]
    parts += ["It also takes the [shared options](#shared-options) that name it."] * (own != rows)
    return "\n\n".join(parts + [_section(*pair) for pair in sections.items() if pair[0] != "Parameters"])


def api():
    shared, entries = _shared_options(), []
    for name in sorted(interlocus.__all__, key=lambda name: (name[0].isupper(), name)):
        thing = getattr(interlocus, name)
        entries.append(_entry(name, thing, shared))
        entries += [_entry(f"{name}.{method}", getattr(thing, method), shared) for method in METHODS.get(name, ())]
    entries.append("## Shared options")
    for names in sorted(set(shared.values()), key=lambda names: (-len(names), names)):
        *others, last = (f"`{name}`" for name in names)
        entries += [f"For {', '.join(others)} and {last}:", _table_of(row for row in shared if shared[row] == names)]
    opening = "All names are in `interlocus`. Options are keywords, and those of several functions are listed once, "
    return "\n\n".join(["# Python API", NOTICE, f"{opening}[at the end](#shared-options).", *entries]) + "\n"


def _name(column):
    return f"`{column.names[0]}`" + ".." * (len(column.names) > 1)


def _table_of_columns(columns):
    """Neighbours that have one type and one meaning share a row."""
    rows = ["| Column | Type | Meaning |", "|---|---|---|"]
    for (kind, meaning), alike in itertools.groupby(columns, lambda column: (column.kind, column.meaning)):
        rows.append(f"| {', '.join(map(_name, alike))} | {kind} | {meaning} |")
    return "\n".join(rows)


def columns():
    parts = ["# Columns", NOTICE, "A column that does not apply to a command, or to its kind of trait, is left out."]
    described_in = {}
    for table, schema in SCHEMAS.items():
        own, repeated = [], collections.defaultdict(list)
        for column in schema:
            first = described_in.setdefault((_name(column), column.meaning), table)
            if first == table:
                own.append(column)
            else:
                repeated[first].append(_name(column))
        parts += [f"## {file_of(table)}", _table_of_columns(own)]
        if repeated:
            lists = [f"{', '.join(names)} as in `{file_of(first)}`" for first, names in repeated.items()]
            parts.append(f"It also has {'; and '.join(lists)}.")
    return "\n\n".join(parts) + "\n"


PAGES = {"api.md": api, "columns.md": columns}

if __name__ == "__main__":
    for page, make in PAGES.items():
        (Path(__file__).parent / page).write_text(make(), encoding="utf-8")
