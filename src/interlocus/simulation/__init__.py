"""This package simulates studies with a known answer.

- `models` has the effects of a few causal loci: the models of FEPI-MB's paper, and pure epistasis as in GAMETES.
- `genomes` draws the other SNPs, either independently or with the LD of real genomes.
- `studies` plants a model's loci in such genomes, and draws the trait.
"""
