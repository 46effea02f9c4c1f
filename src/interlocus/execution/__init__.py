"""This package decides where work runs: in threads, in processes, on a Dask cluster, or on a GPU."""
