"""Sentences as Python callers hold them."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from crftag import limits
from crftag.corpus import WORD, Batch
from crftag.errors import DataError, ModelError, UsageError
from crftag.strings import Strings, offsets_of

Sentence = Sequence[str] | Mapping[str, Sequence[str]]  # its words, or its columns by name


def strings_of(sentences: Sequence[Any], what: str) -> tuple[Strings, np.ndarray]:
    """All the cells of these lists, and where each list starts."""
    if any(issubclass(kind, str | bytes) for kind in set(map(type, sentences))):
        raise UsageError(
            f"expected a list of {what}, found a string\nFor raw text, use the model's `analyze`."
        )
    try:
        return Strings.of(list(chain.from_iterable(sentences))), offsets_of(list(map(len, sentences)))
    except TypeError as error:
        raise UsageError(f"a sentence's {what} must be a list of strings: {error}") from None


def batch_of(sentences: Sequence[Sentence], columns: Sequence[str]) -> Batch:
    """The batch of these columns, which start with WORD."""
    tables: Sequence[Any] = sentences
    if any(issubclass(kind, Mapping) for kind in set(map(type, sentences))):
        tables = [sentence if isinstance(sentence, Mapping) else {WORD: sentence} for sentence in sentences]
    elif len(columns) <= 1:
        words, offsets = strings_of(sentences, "tokens")
        return _checked(Batch({WORD: words}, offsets))
    try:
        parts = {name: strings_of([table[name] for table in tables], "tokens") for name in columns or [WORD]}
    except (KeyError, TypeError):
        example = ", ".join(f'"{name}": [...]' for name in columns)
        raise ModelError(
            f"each sentence needs the columns {', '.join(columns)}\nPass it as {{{example}}}."
        ) from None
    if any(not np.array_equal(offsets, parts[WORD][1]) for _, offsets in parts.values()):
        raise DataError("a sentence's columns differ in length")
    return _checked(Batch({name: cells for name, (cells, _) in parts.items()}, parts[WORD][1]))


def _checked(batch: Batch) -> Batch:
    if np.diff(batch.offsets).max(initial=0) > limits.SENTENCE_TOKENS:
        raise DataError(f"a sentence has more than {limits.SENTENCE_TOKENS:,} tokens\nSplit it.")
    for cells in batch.columns.values():
        if cells.lengths.max(initial=0) > limits.TOKEN_BYTES:
            place = batch.place(int(cells.lengths.argmax()))
            raise DataError(f"{place}: is longer than {limits.TOKEN_BYTES:,} bytes\nSplit it or remove it.")
    return batch
