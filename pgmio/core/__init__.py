"""What every layer shares: errors, warnings and progress, limits and threads."""

VERSION = "0.1.0"
