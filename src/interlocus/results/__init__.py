"""This package makes the tables and the record of a result, and keeps them on disk.

- `schemas` declares every column, and `tsv` writes and reads the tables by it.
- `findings`, `intervals`, `joint_model` and `diagnostics` make one trait's tables. `sets.tsv` comes from `findings`.
- `pairs` makes the tables that `meta` joins, `cohorts` reads them, and `outcomes` judges a replication.
- `small_counts` hides what `--min-cell` asks to have hidden.
- `overview` and `across_traits` make the tables of several traits.
- `record` declares the facts of `run.json`, and `provenance` gathers them as a command runs.
- `folder` writes and reads a result folder, `ownership` says which of its files are ours, and `migrations` brings an
  older record up to date.
- `jobs` gives the digests by which saved work is recognised, and `saved_scans` opens the scan of `run --scan`.
"""
