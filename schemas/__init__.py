"""The document: its published schemas, and reading and writing it as JSON and XML."""
