"""A scan's best sets are saved in one kind of file, whether as a checkpoint, a finished shard or merged shards.

A file of an earlier format is migrated as it is read, so the scan and the shortlist know only today's.
"""

import dataclasses
import hashlib
import threading
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from interlocus.data.study import Study
from interlocus.errors import ForeignCheckpoint
from interlocus.execution.checkpoints import Arrays, DamagedFile, Facts, read_saved, write_saved
from interlocus.progress import notes
from interlocus.search.scan.best import BestSets, KeepRule, Loci
from interlocus.search.scan.informative import Screen
from interlocus.stats.catalogue import STATISTICS

SCAN_FORMAT = 4  # It covers the order of the ranges too, since `done` counts them.

_CAVEAT_OF_FORMAT_1 = (
    "The scan is of format 1, from version 0.1.0, which kept only the best pairs by the 4-df test and those that pass "
    "Bonferroni's rule. Scan again, or a pair that needs the product test or the effective tests may be missed."
)
_CAVEAT_OF_FORMAT_2 = (
    "The scan is of format 2, from version 0.2.0, whose null model left other residuals of a measured trait. The sets "
    "that it kept are judged as usual. Scan again, or a pair beside a major locus may be missed."
)


def study_digest(study: Study, focal: np.ndarray | None, given_up: threading.Event | None = None) -> str:
    """Return a digest of the genotypes, the trait, the SNPs' names and any `focal` SNPs that each set must hold.

    It takes a pass over the genotypes, which another thread can end by setting `given_up`.
    """
    digest = hashlib.sha256()
    for _, block in study.genotypes.blocks():
        if given_up and given_up.is_set():
            return ""
        digest.update(np.ascontiguousarray(block.planes).data)
    if study.trait.is_binary:
        digest.update(study.status.tobytes())
    elif study.trait.source:
        digest.update(study.trait.source.encode())
    else:
        digest.update(study.trait.values.tobytes())
    digest.update("\n".join(study.snps["snp"].tolist()).encode())
    digest.update(b"all" if focal is None else focal.astype(np.int64).tobytes())
    return digest.hexdigest()


def map_digest(study: Study) -> str:
    """Return a digest of the SNPs' chromosomes, positions and centimorgans, on which loci and the null model depend."""
    digest = hashlib.sha256("\n".join(study.snps["chr"].tolist()).encode())
    digest.update(study.snps["pos"].to_numpy(np.int64).tobytes())
    if "cm" in study.snps:
        # Those that were estimated may differ in their last bits between processors.
        digest.update(study.snps["cm"].to_csv(index=False, float_format="%.4f", lineterminator="\n").encode())
    return digest.hexdigest()


@dataclasses.dataclass
class SavedScan:
    """This is the state of a scan: what it is of, how far it has come, and its best sets by each statistic."""

    study: str  # from `study_digest`
    order: int  # the number of SNPs in a set
    shard: tuple[int, int]  # K and N
    best: dict[str, BestSets]
    loci: Loci | None = None
    done: int = 0  # the number of ranges that have been scanned
    map: str = ""  # from `map_digest`, or empty if the map is not known
    first_format: int = SCAN_FORMAT  # the format in which the sets were first saved, which a merge does not change
    caveat: str = ""  # what its lists may lack, in words for the summary
    screen: Screen | None = None  # if only the informative samples were counted

    @classmethod
    def start(
        cls, study: str, order: int, shard: tuple[int, int], keep: Mapping[str, KeepRule], loci: Loci | None = None
    ) -> "SavedScan":
        """Return a scan that holds no sets yet, with a list for each statistic in `keep`."""
        if not any(rule.by_locus for rule in keep.values()):
            loci = None
        best = {name: BestSets(rule, order, loci=loci) for name, rule in keep.items()}
        return cls(study, order, shard, best, loci)

    @property
    def rules(self) -> dict[str, KeepRule]:
        """Return what each list keeps, by its statistic."""
        return {name: kept.keep for name, kept in self.best.items()}

    @property
    def job(self) -> tuple[str, int, dict[str, KeepRule], Screen | None]:
        """Return what the shards of one scan have in common."""
        return self.study, self.order, self.rules, self.screen

    def has_other_map(self, digest: str) -> bool:
        """Say whether the scan's map differs from this one. A map that is not known is taken on trust."""
        return bool(self.map and digest) and self.map != digest

    def emptied(self, shard: tuple[int, int]) -> "SavedScan":
        """Return a scan of the same job that holds no sets yet."""
        fresh = self.start(self.study, self.order, shard, self.rules, self.loci)
        return dataclasses.replace(
            fresh, map=self.map, first_format=self.first_format, caveat=self.caveat, screen=self.screen
        )

    def add_shard(self, shard: "SavedScan") -> None:
        """Take in the sets of a shard of the same job."""
        for name, kept in shard.best.items():
            self.best[name].offer(*kept.ranked())
        self.map = self.map or shard.map
        self.first_format = min(self.first_format, shard.first_format)

    def write(self, path: Path) -> None:
        """Write the scan in today's format."""
        facts = {
            "format": SCAN_FORMAT,
            "study": self.study,
            "order": self.order,
            "shard": self.shard,
            "done": self.done,
            "keep": {name: dataclasses.astuple(rule) for name, rule in self.rules.items()},
            "map": self.map,
            "first_format": self.first_format,
            "caveat": self.caveat,
            "screen": self.screen,
        }
        arrays = {"loci": self.loci()} if self.loci else {}
        for name, kept in self.best.items():
            arrays[f"{name}_sets"], arrays[f"{name}_scores"] = kept.ranked()
        write_saved(path, facts, arrays)

    @classmethod
    def read(cls, path: Path) -> "SavedScan":
        """Read a scan of this or any earlier format."""
        return read_saved(path, SCAN_FORMAT, cls._decoded, "Delete it, and scan again.")

    @classmethod
    def _decoded(cls, facts: Facts, arrays: Arrays) -> "SavedScan":
        facts, arrays = _migrated(facts, arrays)
        keep = {name: KeepRule(*rule) for name, rule in facts["keep"].items()}
        loci = (lambda: arrays["loci"]) if "loci" in arrays else None
        scan = cls.start(facts["study"], facts["order"], tuple(facts["shard"]), keep, loci)
        for name, kept in scan.best.items():
            kept.offer(arrays[f"{name}_sets"], arrays[f"{name}_scores"])
        scan.screen = facts["screen"] and Screen(*facts["screen"])
        return dataclasses.replace(
            scan, done=facts["done"], map=facts["map"], first_format=facts["first_format"], caveat=facts["caveat"]
        )


def _migrated(facts: Facts, arrays: Arrays) -> tuple[Facts, Arrays]:
    """Return the contents of a file of any format as today's format would hold them."""
    facts = {"first_format": facts["format"], "map": "", "caveat": "", "screen": None} | facts
    if facts["format"] == 1:
        facts["caveat"] = _CAVEAT_OF_FORMAT_1
        facts["done"] = 0  # Its ranges came in another order, so an unfinished scan has done none of today's.
        if facts["order"] == 2 and "product" not in facts["keep"]:
            facts["keep"] = facts["keep"] | {"product": [1]}
            arrays = arrays | {"product_sets": np.empty((0, 2), np.int64), "product_scores": np.empty(0)}
    is_of_a_disease = "gain" in facts["keep"]  # Only a disease has that list, and its counts still hold.
    if facts["format"] == 2 and not is_of_a_disease:
        facts["caveat"] = _CAVEAT_OF_FORMAT_2
    return facts, arrays


def resumed(fresh: SavedScan, path: Path, study: Study) -> SavedScan:
    """Return the `fresh` scan as far as the checkpoint at `path` has taken it. Another job's checkpoint is refused."""
    try:
        saved = SavedScan.read(path)
    except DamagedFile:
        raise ForeignCheckpoint(f"{path} is damaged. Add --force to discard it and start anew.", path) from None
    has_other_rules_by_age = saved.first_format <= 2
    if (saved.study, saved.order, saved.shard) == (fresh.study, fresh.order, fresh.shard):
        if not saved.done:
            return fresh
        if has_other_rules_by_age and _list_lengths(saved) == _list_lengths(fresh):
            return _scored_again(fresh, saved, study)
        if saved.rules == fresh.rules and saved.screen in (None, fresh.screen) and not saved.has_other_map(fresh.map):
            return dataclasses.replace(saved, map=fresh.map)
    message = (
        f"{path.parent} holds an unfinished scan of other inputs or settings. Repeat that command to finish it, "
        "choose another --out, or add --force to start anew."
    )
    if saved.first_format < SCAN_FORMAT:
        message += " It is from an earlier version, so see the changelog for --autosome and the like."
    raise ForeignCheckpoint(message, path)


def _list_lengths(scan: SavedScan) -> dict[str, int]:
    return {name: rule.top for name, rule in scan.rules.items()}


def _scored_again(fresh: SavedScan, saved: SavedScan, study: Study) -> SavedScan:
    """Take over a scan of format 2, which kept less room below the threshold and scored other residuals."""
    for name, kept in saved.best.items():
        sets, _ = kept.ranked()
        if len(sets):
            fresh.best[name].offer(sets, STATISTICS[name].score(study.trait_tables(sets)))
    notes.info("The unfinished scan is from an earlier version. What it has kept so far is taken as it is.")
    return dataclasses.replace(fresh, done=saved.done, screen=None)
