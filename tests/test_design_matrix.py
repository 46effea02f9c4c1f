"""A design that shares its terms, beside the plain array of those that it keeps."""

import gc

import numpy as np
import pytest

import interlocus
from interlocus.models.null import NullModel
from interlocus.stats.categories import Category
from interlocus.stats.design_matrix import Design


@pytest.mark.parametrize("seed", range(12))
def test_a_design_is_its_plain_array(seed):
    rng = np.random.default_rng(seed)
    size = rng.choice([40, 5000])
    terms, rows = rng.normal(size=(8, size)), np.flatnonzero(rng.random(8) < 0.8)
    samples = rng.random(size) < rng.choice([0.5, 0.98, 1])
    codes = rng.permutation(size) % 3
    terms[4:6] = codes == [[1], [2]]
    terms[1], terms[2] = terms[0] - terms[3], terms[2] * ~samples  # one is collinear, and one is lost with its samples
    own, later = rng.normal(size=(2, size)), np.vstack([rng.normal(size=size), terms[rows[0]]])[:, samples]
    design = Design.of(terms[:4], Category(codes.astype(np.uint16), 3), terms[6:]).keeping(rows).plus(own)
    design = design if samples.all() else design.on(samples)
    plain = np.vstack([terms[rows], own])[:, samples]
    assert design.rank == np.linalg.matrix_rank(plain)
    design, plain = design.plus(later), np.vstack([plain, later])

    values, coefficients = rng.random((3, samples.sum())), rng.normal(size=len(plain))
    assert (len(design), design.rank) == (len(plain), np.linalg.matrix_rank(plain))
    np.testing.assert_allclose(design.inner(values), values @ plain.T, atol=1e-9)
    np.testing.assert_allclose(design.combined(coefficients), coefficients @ plain, atol=1e-9)
    np.testing.assert_allclose(design.products(values[0]), plain * values[0] @ plain.T, atol=1e-9)
    fitted = np.linalg.lstsq(plain.T, values.T, rcond=1e-9)[0].T @ plain
    np.testing.assert_allclose(design.residualised(values), values - fitted, atol=1e-9)
    np.testing.assert_allclose(values @ design.orthonormal().T @ design.orthonormal(), fitted, atol=1e-9)


def test_a_null_model_that_is_done_with_is_freed_at_once():
    """Each holds its terms, and the choice of conditioning SNPs goes through dozens."""
    rng = np.random.default_rng(0)
    calls = rng.binomial(2, 0.4, (1500, 80))
    trait = calls @ rng.normal(size=80) + 3 * rng.normal(size=1500)

    def alive():
        return sum(type(each) in NullModel.__subclasses__() for each in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = alive()
        result = interlocus.run(interlocus.Study.from_arrays(calls, trait), threads=1)
        assert len(result.record["refit"]["main_effect_snps"]) > 10
        assert alive() - before < 5
    finally:
        gc.enable()
