"""Each of several traits is written as it ends, so that a killed command goes on from them."""

import contextlib
import io
import json
import os
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from interlocus.errors import ForeignCheckpoint, InputError, Stopped, some_of
from interlocus.result import Result
from interlocus.results.claims import FolderLock
from interlocus.results.exact import as_lists, from_lists
from interlocus.results.folder import displace_record
from interlocus.results.ownership import TRAIT_FOLDER, our_files
from interlocus.search.scan.saved import write_arrays

OVERVIEW_TABLES = {"sets", "hubs"}  # those of each trait that the overview is made from


class FinishedTraits:
    """`job` is a digest of all that the results depend on. A trait's checkpoint vouches for its folder.

    On the command line the folders lie in `--out`, and in Python among the checkpoints.
    """

    def __init__(self, checkpoint: str | os.PathLike[str], job: str, folders: Sequence[str]) -> None:
        self.checkpoint, self._name = Path(checkpoint), f"finished-{job}"
        self.in_out = isinstance(checkpoint, FolderLock)
        self.parent = checkpoint.folder if isinstance(checkpoint, FolderLock) else self.checkpoint / self._name
        if isinstance(checkpoint, FolderLock):
            self._refuse_others(folders, force=checkpoint.force)

    def _refuse_others(self, folders: Sequence[str], *, force: bool) -> None:
        found = (path for folder in folders for path in (self.checkpoint / folder).glob("finished-*.npz"))
        others = [path for path in found if path.stem != self._name]
        if others and not force:
            raise ForeignCheckpoint(
                f"{self.parent} holds traits ({some_of(path.parent.name for path in others)}) from an unfinished "
                "command with other inputs or settings. Repeat that command to finish it, choose another --out, or add "
                "--force to start anew."
            )
        for path in others:
            path.unlink()

    def _path(self, folder: str) -> Path:
        return self.checkpoint / folder / f"{self._name}.npz"

    def _checksums(self, folder: str) -> dict[str, str | None]:
        return {name: file.checksum for name, file in our_files(self.parent / folder).items() if file.record}

    def vouch(self, folder: str, result: Result) -> None:
        """The files are rounded, and the overview must not depend on whether a trait was read again."""
        tables = as_lists({name: result.tables[name] for name in result.tables.keys() & OVERVIEW_TABLES})
        facts = {"checksums": self._checksums(folder), "tables": tables}
        self._path(folder).parent.mkdir(parents=True, exist_ok=True)
        write_arrays(self._path(folder), {"facts": np.array(json.dumps(facts).encode())})

    def write(self, folder: str, result: Result) -> None:
        displace_record(self.parent)
        result.record[TRAIT_FOLDER] = folder
        try:
            result.write(self.parent / folder, force=True)
        except InputError as error:
            raise Stopped(error.for_command_line) from None

    def read(self, folder: str) -> Result | None:
        """None unless this job finished the trait, and its files are as they were."""
        damaged = ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile
        with contextlib.suppress(FileNotFoundError, *damaged):
            facts = json.loads(np.load(io.BytesIO(self._path(folder).read_bytes()))["facts"].item())
            if facts["checksums"] == self._checksums(folder):
                result = Result.read(self.parent / folder)
                result.tables |= from_lists(facts["tables"])
                self.vouch(folder, result)  # saved again, it is this command's to clear
                return result
        return None
