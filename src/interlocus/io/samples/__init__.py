"""This package reads files with a row for each sample, and matches their rows to the genotypes by ID."""
