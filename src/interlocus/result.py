"""Every command returns a `Result`, which can be shown, plotted, written to a folder and read again."""

import dataclasses
import functools
import html
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from interlocus.errors import InputError, require_choice
from interlocus.io.text.files import existing
from interlocus.report.summary import summary_text
from interlocus.results.folder import NO_FOLDER, Writer, read_record, write_folder, write_record
from interlocus.results.ownership import RECORD
from interlocus.results.provenance import SAMPLES, Provenance
from interlocus.results.record import Contents, Record, from_json, to_json
from interlocus.results.small_counts import record_without_small_counts, tables_without_small_counts
from interlocus.results.tsv import file_of, read_tsv, table_in, write_tsv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_REPORTED = ("run", "network", "select", "power", "overview", "meta")  # the kinds of result that get a report.html
_SHOWN_ROWS = 10


def writing(content: str | bytes) -> Writer:
    """Return the writer of a file with this content."""
    return lambda path: path.write_bytes(content.encode() if isinstance(content, str) else content)


@dataclasses.dataclass(eq=False, repr=False)
class Result:
    """A result has tables by name, also as attributes (`result.sets`), the record of `run.json`, and a summary.

    Beside each column of P values, such as `p_joint`, its natural logarithm `log_p_joint` never underflows. With
    several traits, `parts` has the result of each, by the name of its folder.
    """

    tables: dict[str, pd.DataFrame]
    record: dict[str, Any]
    summary: str
    files: dict[str, Writer] = dataclasses.field(default_factory=dict, kw_only=True)  # beside the tables
    parts: dict[str, "Result"] = dataclasses.field(default_factory=dict, kw_only=True)
    # Parts that are on disk already. Copying them is far quicker than drawing their figures again.
    written_parts: dict[str, Path] = dataclasses.field(default_factory=dict, kw_only=True)

    @classmethod
    def of(cls, tables: dict[str, pd.DataFrame], provenance: Provenance, **rest: Any) -> Self:
        """Return the result of a command that has just ended, with its summary."""
        tables = tables | provenance.tables()
        record = provenance.finished()
        if least := record.settings.get("min_cell"):
            tables, record = tables_without_small_counts(tables, least), record_without_small_counts(record, least)
        summary = summary_text(Contents(tables, record))
        return cls(tables, to_json(record), summary, **rest)

    @classmethod
    def read(cls, folder: Path) -> "Result":
        """Read a result folder, with the folders of any traits in it."""
        record = read_record(folder)
        names = [name for name in record.pop("files") if "/" not in name and name != "report.html"]
        if SAMPLES in names and not (folder / SAMPLES).exists():  # as in a folder from another group
            names.remove(SAMPLES)
        paths = [existing(folder / name) for name in names]
        tables = {name: read_tsv(path) for path in paths if (name := table_in(path))}
        files = {path.name: writing(path.read_bytes()) for path in paths if not table_in(path)}
        parts = {}
        if "traits" in tables:
            parts = {name: cls.read(folder / name) for name in tables["traits"]["folder"] if name != NO_FOLDER}
        return Result(tables, record, record.pop("summary"), files=files, parts=parts)

    @property
    def kind(self) -> str:
        """Return the command, or else `overview` for several traits and `share` for a shard of them."""
        return self.contents().kind

    def contents(self) -> Contents:
        """Return the tables with the typed record, as the report reads them."""
        return Contents(self.tables, from_json(Record, self.record))

    def __getattr__(self, name: str) -> pd.DataFrame:
        tables = self.__dict__.get("tables", {})
        if name not in tables:
            raise AttributeError(f"This result has no table {name!r}. It has: {', '.join(tables)}.")
        return tables[name]

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        parts = [f"<pre>{html.escape(self.summary)}</pre>"]
        for name, table in list(self.tables.items())[:1]:
            parts += [f"<b>{name}</b>: {len(table):,} rows", table[:_SHOWN_ROWS].filter(regex="^(?!log_)").to_html()]
        return "\n".join([*parts, f"<p>Tables: {', '.join(self.tables) or 'none'}.</p>"])

    def plot(self, name: str | None = None) -> "Figure":
        """Draw one of the report's figures, by the name of its file in `figures`; by default the first.

        Parameters
        ----------
        name : str, optional
            Such as "manhattan", "pairs" or "qq".

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import interlocus
        >>> interlocus.run(interlocus.simulate(model="pure").study).plot("qq").axes[0].get_xlabel()
        'Expected -log10 P'
        """
        from matplotlib import pyplot

        from interlocus.report.page import CHARTS

        contents = self.contents()
        if contents.kind not in CHARTS:
            raise InputError(f"A result of `{contents.record.command}` has no figures.")
        charts = {chart.name: chart for chart in CHARTS[contents.kind](contents)}
        name = name or next(iter(charts))
        require_choice("The figure", name, charts)
        figure = charts[name].figure(pyplot.figure)
        pyplot.close(figure)  # or a notebook shows it twice
        return figure

    def _writers(self) -> dict[str, Writer]:
        """Return the writer of every file but the record, by the file's name."""
        files = {file_of(name): functools.partial(write_tsv, table) for name, table in self.tables.items()} | self.files
        contents = self.contents()
        if contents.kind in _REPORTED:
            from interlocus.report.page import report_files

            files |= {name: writing(text) for name, text in report_files(contents).items()}
        for folder, path in self.written_parts.items():
            names = [*read_record(path)["files"], RECORD]
            files |= {f"{folder}/{name}": functools.partial(shutil.copyfile, path / name) for name in names}
        for folder, part in self.parts.items():
            own = part._writers()
            own[RECORD] = functools.partial(write_record, part.record | {"summary": part.summary}, list(own))
            files |= {f"{folder}/{name}": write for name, write in own.items()}
        return files

    def write(self, folder: str | Path, *, force: bool = False) -> None:
        """Write the result folder.

        Parameters
        ----------
        folder : path
            As `--out`. No input, and no file that interlocus did not write, is ever replaced.
        force : bool, default False
            Replace an earlier result there.
        """
        write_folder(Path(folder), self._writers(), self.record | {"summary": self.summary}, force=force)
