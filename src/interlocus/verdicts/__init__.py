"""The judge turns the sets that the searches propose into findings, each with a P value and a verdict.

A pair goes through these modules in turn:

- `triage` ranks it by cheap tests, and `leads` clumps it with its proxies, so that only the best of them is refitted.
- `evidence` refits it beside the null model, and `correction` corrects its P for every set that could have been chosen.
- `judge` gives it a first verdict, which the `checks` may demote, and then weighs it beside the other findings.
- `explanation` says what took its evidence, if it was significant only before the refit.

`hubs` uses the same judge for a SNP and the polygenic score, and `listed` for sets that were chosen beforehand.
`matching` finds one cohort's SNPs in another, and `meta_analysis` joins their estimates.
"""
