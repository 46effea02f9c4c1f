"""This package models a cross of two parents: its design, its map, and the genotypes in its gaps."""
