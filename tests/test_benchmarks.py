"""The benchmarks load, and that of the networks gives its known answer when run small. Nothing here is timed."""

import importlib
import re
from pathlib import Path

import networks
import pytest

import interlocus


@pytest.mark.parametrize("name", sorted(path.stem for path in Path(networks.__file__).parent.glob("*.py")))
def test_each_benchmark_finds_what_it_imports(name):
    if name == "gpu":
        pytest.importorskip("cupy", reason="needs a real GPU's extra, gpu")
    importlib.import_module(name)


@pytest.mark.slow
def test_networks(shared, capsys):
    networks.main(["noisy-prior", "sachs", "--studies", "2", "--steps", "100000"])
    found = {name: float(mean) for name, mean in re.findall(r"\n\| (.*?) \| ([\d.]+) \|", capsys.readouterr().out)}
    alone = max(found[name] for name in ("Noisy prior alone", "100 rows alone"))
    assert alone < found["100 rows and the noisy prior"]
    assert found["20,000 rows and the shuffled prior"] >= 42


def test_each_safeguard_can_be_switched_off():
    """The switches name private parts of the source, which a renaming would leave behind."""
    import safeguards

    for safeguard in safeguards.safeguards().values():
        with safeguard.off() as replacement:
            assert replacement is not None


def test_the_follow_up_benchmark_finds_a_planted_pair():
    """It puts the pipeline's stages together itself, so a change to their arguments would leave it behind."""
    import follow_up

    simulation = interlocus.simulate(model="pure", snps=30, heritability=0.1)
    (intervals,) = follow_up.interactions(simulation.study)
    assert sorted(intervals["snp"]) == sorted(simulation.truth["snps"])
