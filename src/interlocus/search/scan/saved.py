"""A scan's best sets on disk: a checkpoint, a finished shard, or merged shards.

A saved scan of an earlier format, as one of today's.
"""

import dataclasses
import io
import json
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from interlocus.errors import InputError
from interlocus.search.scan.best import BestSets, KeepRule, Loci

Facts = dict[str, Any]
Arrays = dict[str, np.ndarray]

_OF_FORMAT_1 = (
    "The scan is of format 1, from version 0.1.0, which kept only the best pairs by the 4-df test and those that pass "
    "Bonferroni's rule. Scan again, or a pair that needs the product test or the effective tests may be missed."
)
_OF_FORMAT_2 = (
    "The scan is of format 2, from version 0.2.0, whose null model left other residuals of a measured trait. The sets "
    "that it kept are judged as usual. Scan again, or a pair beside a major locus may be missed."
)


def migrated(facts: Facts, arrays: Arrays) -> tuple[Facts, Arrays]:
    if facts["format"] <= 3:  # its map is not known, so it serves with any
        facts = facts | {"map": ""}
    if facts["format"] == 2 and "gain" not in facts["keep"]:  # only a disease has that list, and its counts still hold
        return facts | {"caveat": _OF_FORMAT_2}, arrays
    if facts["format"] > 1:
        return facts, arrays
    keep = facts["keep"]
    if facts["order"] == 2 and "product" not in keep:
        keep = keep | {"product": [1]}
        arrays = arrays | {"product_sets": np.empty((0, 2), np.int64), "product_scores": np.empty(0)}
    # Its ranges came in another order, so an unfinished scan has done none of today's.
    return facts | {"keep": keep, "done": 0, "caveat": _OF_FORMAT_1}, arrays


SCAN_FORMAT = 4  # it covers the order of the ranges too, since `done` counts them


class DamagedScan(InputError):
    pass


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """The file is replaced whole or not at all."""
    partial = path.with_suffix(".partial")
    try:
        with partial.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@dataclasses.dataclass
class SavedScan:
    study: str  # a digest of the genotypes, the trait and the SNPs to hold
    order: int
    shard: tuple[int, int]
    best: dict[str, BestSets]
    loci: Loci | None = None
    done: int = 0  # ranges
    caveat: str = ""  # what its lists may lack, in words for the summary
    is_migrated: bool = False  # from format 1 or 2, whose studies were read and scanned otherwise
    map: str = ""  # a digest of the SNPs' places. Up to format 3 none was saved

    @classmethod
    def start(
        cls, study: str, order: int, shard: tuple[int, int], keep: Mapping[str, KeepRule], loci: Loci | None = None
    ) -> "SavedScan":
        loci = loci if any(rule.by_locus for rule in keep.values()) else None
        return cls(study, order, shard, {name: BestSets(rule, order, loci=loci) for name, rule in keep.items()}, loci)

    @property
    def rules(self) -> dict[str, KeepRule]:
        return {name: kept.keep for name, kept in self.best.items()}

    @property
    def job(self) -> tuple[str, int, dict[str, KeepRule]]:
        """What the shards of one scan have in common."""
        return self.study, self.order, self.rules

    def has_other_map(self, digest: str) -> bool:
        """False where either map is not known."""
        return bool(self.map and digest) and self.map != digest

    def emptied(self, shard: tuple[int, int]) -> "SavedScan":
        """A scan of the same job that holds no sets yet."""
        fresh = self.start(self.study, self.order, shard, self.rules, self.loci)
        return dataclasses.replace(fresh, caveat=self.caveat, map=self.map)

    def write(self, path: Path) -> None:
        rules = {name: dataclasses.astuple(rule) for name, rule in self.rules.items()}
        facts = {"format": SCAN_FORMAT, "study": self.study, "order": self.order, "shard": self.shard}
        facts |= {"done": self.done, "keep": rules, "caveat": self.caveat, "map": self.map}
        arrays = {"facts": np.array(json.dumps(facts))}
        if self.loci:
            arrays["loci"] = self.loci()
        for name, kept in self.best.items():
            arrays[f"{name}_sets"], arrays[f"{name}_scores"] = kept.ranked()
        write_arrays(path, arrays)

    @classmethod
    def read(cls, path: Path) -> "SavedScan":
        try:
            with np.load(io.BytesIO(path.read_bytes())) as stored:  # so that any OSError is the disk's
                facts = json.loads(str(stored["facts"]))
                if facts["format"] > SCAN_FORMAT:
                    raise InputError(f"{path} is from a newer interlocus. Upgrade to read it.")
                facts, arrays = migrated(facts, dict(stored))
                keep = {name: KeepRule(*rule) for name, rule in facts["keep"].items()}
                loci = arrays.get("loci")
                saved = cls.start(
                    facts["study"], facts["order"], tuple(facts["shard"]), keep, None if loci is None else lambda: loci
                )
                for name, kept in saved.best.items():
                    kept.offer(arrays[f"{name}_sets"], arrays[f"{name}_scores"])
        except InputError:
            raise
        except (ValueError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile):
            raise DamagedScan(f"{path} is damaged. Delete it, and scan again.") from None
        saved.done, saved.caveat = facts["done"], facts.get("caveat", "")
        saved.is_migrated, saved.map = facts["format"] <= 2, facts["map"]
        return saved
