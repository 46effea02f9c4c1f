"""Where each trait's result goes, inside the result folder of several."""

import re
from collections.abc import Iterable

NO_FOLDER = "-"  # which no trait's name comes to
_OF_THE_OVERVIEW = (
    "figures",
    "run.json",
    "report.html",
    "sets.tsv",
    "samples.tsv",
    "traits.tsv",
    "loci.tsv",
    "hubs.tsv",
    "locus_pairs.tsv",
)
_OF_THE_CHECKPOINTS = ("lock",)  # where each trait has a folder too
_LONGEST = 60  # characters, which in any script stay within a file name's 255 bytes


def trait_folders(names: Iterable[str]) -> list[str]:
    """A name is the user's text, so it is made safe as a path and a link, also on a disk that ignores letter case."""
    folders, taken = [], {*_OF_THE_OVERVIEW, *_OF_THE_CHECKPOINTS}
    for name in names:
        folder = stem = re.sub(r"[^\w.-]", "_", name)[:_LONGEST].strip(".-") or "trait"
        copies = 1
        while folder.casefold() in taken:
            folder = f"{stem}_{(copies := copies + 1)}"
        folders.append(folder)
        taken.add(folder.casefold())
    return folders
