"""From a file or a frame to Arrow partitions: a module for each format, and shared guesses."""
