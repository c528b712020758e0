"""One module for each format or tool, and their registry."""
