"""The command line: the only layer that prints or exits. Each command has a module."""

from pgmio.cli.app import main

__all__ = ["main"]
