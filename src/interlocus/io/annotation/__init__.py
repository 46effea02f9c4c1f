"""This package reads files about genes: their places, names, terms, papers and links."""
