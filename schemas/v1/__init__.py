"""Version 1 of the document: its JSON Schema and its XSD."""
