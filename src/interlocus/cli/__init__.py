"""The command line takes options, makes one call of the library, and prints the summary."""

from interlocus.cli.commands import main

__all__ = ["main"]
