"""A scan of an earlier version serves `run --scan` though today's reader gives other calls from the same files.

The archive holds a simulated backcross with a few typing errors, which version 0.3.0 overwrote and which now stay. For
the measured trait `y` and the disease `ill`, it has 0.3.0's two shards (`scan --top 20 --shard`) and their merge.
"""

import contextlib
import shutil
import tarfile
from pathlib import Path

import pytest

import interlocus
from interlocus import InputError

REFUSAL = "other genotypes, status or filters"


@pytest.fixture(autouse=True)
def stored(tmp_path):
    with tarfile.open(Path(__file__).parent / "stored" / "format-3-cross.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with contextlib.chdir(tmp_path):
        yield


def run(trait="y", data="cross.csv", **options):
    return interlocus.run(data, **{"pheno_name": trait, "scan": f"merged-{trait}", "threads": 1} | options)


@pytest.mark.parametrize("trait", ["y", "ill"])
def test_it_serves_with_a_caveat_whichever_version_merged_it(trait):
    interlocus.merge([f"shard1-{trait}", f"shard2-{trait}"]).write("joined")
    shutil.copy("cross.csv", "renamed.csv")
    fresh = run(trait, scan=None)
    assert fresh.sets["verdict"][0] == "interaction" and "scan_caveat" not in fresh.record
    for result in (run(trait), run(trait, "renamed.csv", scan="joined")):
        assert "read the same files into other calls" in result.record["scan_caveat"]
        assert (
            result.sets.iloc[0]
            .filter(regex="^(snp|verdict|log_p)")
            .equals(fresh.sets.iloc[0].filter(regex="^(snp|verdict|log_p)"))
        )


@pytest.mark.parametrize(
    "other", [{"scan": "merged-ill"}, {"maf": 0.02}, {"chr": "1-3"}, {"transform": "rank"}, {"alpha": 0.1}]
)
def test_other_options_are_refused(other):
    with pytest.raises(InputError, match=REFUSAL):
        run(**other)


@pytest.mark.parametrize("change", ["a call", "a list", "a Study", "no shards", "other SNPs"])
def test_it_is_refused_unless_it_is_shown_to_be_of_the_same_data(change):
    options = {}
    if change == "a call":
        Path("cross.csv").write_text(Path("cross.csv").read_text().replace(",A,", ",H,", 1))
    if change == "a list":
        Path("samples").write_text("mouse7\n")
        options = {"remove": "samples"}
    if change == "a Study":
        options = {"data": interlocus.read("cross.csv", pheno_name="y"), "pheno_name": None}
    if change == "no shards":
        shutil.rmtree("shard1-y"), shutil.rmtree("shard2-y")
    if change == "other SNPs":
        Path("merged-y/sets.tsv").write_text(Path("merged-y/sets.tsv").read_text().replace("m1_", "m2_"))
    with pytest.raises(InputError, match=REFUSAL):
        run(**options)
