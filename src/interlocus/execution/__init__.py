"""This package decides where work runs: in threads, in processes, on a Dask cluster, or on a GPU.

- `workers` has `Workers`, which a stage is given to say who does its work.
- `threads` and `cluster` share the work among threads and Dask's workers, and `card` opens a GPU.
- `memory` finds how much memory the process may use.
- `checkpoints` saves a long stage's work, so that a killed command goes on from it.
"""
