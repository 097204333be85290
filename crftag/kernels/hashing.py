"""Hashes that stand for the words of a lexicon. `table` is `tokenizer.pieces.letter_table()`."""

import numpy as np

from crftag.kernels.loader import kernel
from crftag.kernels.tokenizing import LETTER_MASK, MIXER
from crftag.kernels.unicode import DIGIT, TABLE_SIZE, decode


@kernel
def hash_strings(
    buffer: np.ndarray, starts: np.ndarray, ends: np.ndarray, table: np.ndarray, hashes: np.ndarray
) -> None:
    """hashes [2, N]: of each string as it is spelt, and without regard to case. The high bits mix best."""
    for i in range(len(starts)):
        at, exact, caseless = starts[i], 1, 2
        while at < ends[i]:
            point, at = decode(buffer, at, ends[i])
            entry = table[min(point, TABLE_SIZE - 1)]
            letter = point if entry & 255 == DIGIT or point >= TABLE_SIZE else entry >> 8 & LETTER_MASK
            exact = (exact ^ exact >> 32 ^ point) * MIXER
            caseless = (caseless ^ caseless >> 32 ^ letter) * MIXER
        hashes[0, i], hashes[1, i] = exact, caseless
