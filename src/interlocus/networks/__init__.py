"""Bayesian networks: searches that know nothing of SNPs, and the epistasis methods built on them."""
