"""This package scans every set of two, three or four SNPs for the best sets, on the processor or on a GPU.

A kernel counts each set's genotype table and applies a screen: a cheap upper bound on the set's statistic. Only the
survivors, whose bound could still enter the list of the best, get the exact test. So no set is lost.
Sets of four have a screen of their own, in `quadruples`.

- `shortlist` says which sets `run` and `detect` keep, and scans for them.
- `exhaustive` runs one scan over threads, Dask workers or a GPU, and `saved` holds it on disk.
- `ranges` divides the sets into units of work, and `order` sorts the SNPs so that the counting is cheap.
- `best` keeps the best sets so far, and turns the score that a set must beat into the cut of a screen.
- `cpu` screens a range on the processor. `rows` says which samples it counts, and `tallies` what it sums over them.
- `gpu` screens a range on a GPU, and `gpu_layout` puts the study there.

The kernels are in `kernels/scan` and `kernels/cuda`, and CONTRIBUTING.md gives an outline of them.
"""
