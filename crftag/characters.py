"""What kernels know of Unicode: each code point's lower case and kind."""

import unicodedata
from functools import cache

import numpy as np

from crftag.kernels.cache import cached
from crftag.kernels.unicode import CASELESS, DIGIT, KIND_BITS, LOWER, MARK, OTHER, SPACE, TABLE_SIZE, UPPER

KINDS = {"Lu": UPPER, "Lt": UPPER, "Ll": LOWER, "L": CASELESS, "N": DIGIT, "M": MARK}


def _entry(character: str) -> int:
    category = unicodedata.category(character)
    kind = SPACE if character.isspace() else KINDS.get(category, KINDS.get(category[0], OTHER))
    return ord(character.lower()[0]) - ord(character) << KIND_BITS | kind


@cache
def character_table() -> np.ndarray:
    """int32 [TABLE_SIZE], for `kernels.unicode`: the distance to the lower case, then the kind."""

    def make() -> bytes:
        return np.array([_entry(chr(code)) for code in range(TABLE_SIZE)], np.int32).tobytes()

    key = f"{unicodedata.unidata_version} {TABLE_SIZE} {KIND_BITS} {KINDS} {SPACE} {OTHER}"
    return np.frombuffer(cached("characters", key.encode(), make), np.int32)
