"""This package declares each option once. The command line, the keywords, the checks and the API page come from it.

Nothing here may import NumPy or pandas, which would slow `--help` tenfold.
"""
