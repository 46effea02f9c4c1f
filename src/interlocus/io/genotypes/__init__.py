"""This package has a module for each format of genotypes. `formats` chooses among them."""
