"""This package reads and writes files. `loading` makes a study of them, and `filtering` applies the user's lists."""
