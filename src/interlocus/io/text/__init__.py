"""This package turns bytes into lines, lines into rows, and cells into values."""
