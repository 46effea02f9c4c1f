"""The command line: options in, one library call, a summary out."""

from interlocus.cli.commands import main
from interlocus.cli.simulation import power, simulate

main.add_command(simulate)
main.add_command(power)

__all__ = ["main"]
