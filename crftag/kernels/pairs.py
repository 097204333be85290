"""Attributes as paths in a trie: each is a pair of a shorter attribute and one more value."""

from typing import NamedTuple

import numpy as np

from crftag.kernels.interning import MULTIPLIER
from crftag.kernels.loader import inline, kernel

PARENT, VALUE, ID = range(3)


class PairTable(NamedTuple):
    """An open-addressing map from (parent, value) to ids from 1. The caller keeps it half empty."""

    slots: np.ndarray  # int32 [2^k, 3]; a free slot's ID is 0
    used: np.ndarray  # int64 [1]: the last id given


@inline
def find_pair(table: PairTable, parent: int, value: int, add: int) -> int:
    """The pair's id; if it is new, 0, or with `add` the next id. A negative value has no pairs."""
    if value < 0:
        return 0
    slot = (parent << 32 ^ value ^ parent) * MULTIPLIER
    slot = (slot ^ slot >> 32) * MULTIPLIER >> 32 & len(table.slots) - 1
    while table.slots[slot, ID]:
        if (table.slots[slot, PARENT] ^ parent) | (table.slots[slot, VALUE] ^ value) == 0:
            return table.slots[slot, ID]
        slot = slot + 1 & len(table.slots) - 1
    if add:
        table.used[0] += 1
        table.slots[slot, PARENT], table.slots[slot, VALUE], table.slots[slot, ID] = (
            parent,
            value,
            table.used[0],
        )
    return table.slots[slot, ID]


@kernel
def find_pairs(table: PairTable, parents: np.ndarray, values: np.ndarray, add: int, ids: np.ndarray) -> None:
    for i in range(len(ids)):
        ids[i] = find_pair(table, parents[i], values[i], add) if parents[i] >= 0 else 0
