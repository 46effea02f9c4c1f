"""This package is the data model. Start with `study`, which joins `genotypes`, `snps` and a `trait`.

`qc` decides which samples and SNPs stay, and `crosses` models the gaps of an experimental cross.
"""
