"""This package learns networks over any variables, such as genes or SNPs, from data and from prior knowledge.

Its paper is that of Gao and Wang (2011), who let prior knowledge guide a sampler of Bayesian networks:

- `gao_wang_mcmc` is their sampler, which gives each edge a posterior probability.
- `knowledge` turns Gene Ontology and PubMed into the probability that two genes are linked.
- `prior` holds what is believed of a network before the data are seen.

These serve any Bayesian network of discrete variables:

- `variables` makes a table's columns into nodes, `graphs` represents a network, and `scores` measures its fit.
- `local_search` changes one edge at a time, and `genetic_tabu` is the search of Epi-GTBN (Guo et al. 2019).
- `learners` has the methods that `network --method` chooses from.

For continuous values, such as expression, we regress each variable on the others:

- `correlations` prepares the regressions, and `regression` averages over each variable's possible parents.
- `effective_rows` and `hidden_factors` allow for samples that share batches or conditions.
- `joining` weighs the data's links against a prior's.
"""
