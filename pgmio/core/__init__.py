"""What every layer shares: errors, warnings and progress, limits, threads, and compiling."""

VERSION = "0.1.0"
