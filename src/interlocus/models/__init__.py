"""The null model of a trait, and the refit that asks what a set of SNPs adds to it.

Start with `null`, and then `refit`. `disease` and `measured` each hold all that is particular to one kind of trait,
behind the interface of `trait_kind`. They build their null models from the steps in `fitting` and `main_effects`.
"""
