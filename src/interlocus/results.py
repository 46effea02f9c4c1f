"""What every command returns."""

import dataclasses
from pathlib import Path
from typing import Any

import pandas as pd

from interlocus.io.folder import write_folder
from interlocus.io.tsv import write_tsv


@dataclasses.dataclass(eq=False, repr=False)
class Result:
    """Tables by name, also as attributes (`result.sets`); the record for `run.json`; and a summary in words.

    Beside each column of P values, such as `p_joint`, its natural logarithm `log_p_joint` never underflows.
    """

    tables: dict[str, pd.DataFrame]
    record: dict[str, Any]
    summary: str

    def __getattr__(self, name: str) -> pd.DataFrame:
        tables = self.__dict__.get("tables", {})
        if name not in tables:
            raise AttributeError(f"This result has no table {name!r}. It has: {', '.join(tables)}.")
        return tables[name]

    def __repr__(self) -> str:
        return self.summary

    def _names(self) -> list[str]:
        return [f"{name}.tsv" for name in self.tables]

    def _write_files(self, folder: Path) -> None:
        for name, table in self.tables.items():
            write_tsv(table, folder / f"{name}.tsv")

    def write(self, folder: str | Path, *, force: bool = False) -> None:
        """Write the result's files and `run.json`. A finished result there is replaced only with `force`."""
        write_folder(Path(folder), self._names(), self._write_files, self.record, force=force)
