"""These are the stages of a study, which `run`, `detect`, `test`, `scan` and `fit` put together in `api`.

    files -> Study -> QC -> null model -> searches -> refits and checks -> Result

Once for a command:

- `inputs` reads the files into a `Study`, and applies QC.
- `focus` takes what the user knows beforehand: genes, SNPs to follow up or to condition on, and prior links.
- `plan` holds what the traits share: the above, the ancestry, and the correction for multiple tests.

Then for each trait:

- `null_model` fits what a set of SNPs must add to.
- `searches` runs the exhaustive scan and the published methods, which only propose sets.
- `replication` takes the searches' place in `test`, where an earlier cohort proposes the sets.
- `pairs` estimates every listed pair at once, for `test` and in the searches' place for `run --among`.
- `judging` refits and checks the proposed sets, and gives the verdicts.
- `tables` says what was found, and where.

A meta-analysis has two stages of its own: `cohorts` aligns the cohorts' results, and `meta` joins them.

`traits` takes each trait through those stages and joins the results. Where there are many, `many_traits` first takes
them all through the same stages in batches, to find those that earn a folder.
"""
