"""This package chooses a panel of informative SNPs, from which the genotypes of the others can be predicted.

- `k_migs` is the method of Xing et al. (2021): a clustering of the SNPs, and a particle swarm that picks from it.
- `comparators` has the methods that their paper compares with it, and greedy tagging.
- `window` holds the LD among some neighbouring SNPs, and measures how well a panel reconstructs them.
- `panel` applies a method to a whole study, window by window, and scores it on held-out samples.
- `classifiers` measures how well a panel predicts a disease.
"""
