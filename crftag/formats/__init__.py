"""Reading and writing corpora and text: a module a format, with `reader` and `writer` in front of them."""
