"""The command line: options in, one library call, a summary out."""

from interlocus.cli.commands import main
from interlocus.cli.networks import network, prior
from interlocus.cli.simulation import power, simulate

for command in (network, prior, simulate, power):
    main.add_command(command)

__all__ = ["main"]
