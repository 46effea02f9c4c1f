"""The searches for sets of SNPs: the exhaustive scan, Epi-GTBN, FEPI-MB and their comparators."""
