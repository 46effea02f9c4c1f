"""This package searches for the sets of SNPs that act on a trait. A search only proposes: `verdicts` tests the sets.

- `scan` tests every pair or triple, and keeps the shortlist from which the other searches start.
- `epi_gtbn` is Epi-GTBN (Guo et al. 2019), with plain hill climbing as its comparator.
- `fepi_mb` is FEPI-MB (Han, Chen and Talebizadeh 2011), with interIAMBnPC as its comparator.
- `mdr` is multifactor dimensionality reduction (Ritchie et al. 2001), a comparator.
- `snp_networks` makes SNPs and the trait the nodes of a Bayesian network, for Epi-GTBN and Gao and Wang's sampler.
- `methods` gives each search the one form that `detect` and `run` call. A new search is registered there.
"""
