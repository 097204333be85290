"""The Python library: sentences, dicts and answers as Python objects, over the same code as the CLI."""
