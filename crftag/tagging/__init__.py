"""Tagging files: as a stream, or many into a folder."""
