"""Finding the lines of a buffer, and the cells of each line."""

from typing import NamedTuple

import numpy as np

from crftag.kernels.interning import word_at
from crftag.kernels.loader import inline, kernel
from crftag.kernels.simd import lowest_bit

TAB, NEWLINE, RETURN, SPACE, QUOTE = b'\t\n\r "'
BYTE_ORDER_MARK = 0xBFBBEF
EACH_BYTE = 0x0101010101010101


class Grid(NamedTuple):
    """N lines of C cells in all, as byte ranges."""

    line_starts: np.ndarray  # int64 [N]: past any byte-order mark
    line_ends: np.ndarray  # int64 [N]: before the line break
    firsts: np.ndarray  # int64 [N + 1]: line n has the cells firsts[n]:firsts[n + 1]
    widths: np.ndarray  # int64 [N]: cells up to the last that holds text; 0 for a blank line
    cell_starts: np.ndarray  # int64 [C or more]: without padding, but with any quotes
    cell_ends: np.ndarray


@inline
def next_stop(buffer: np.ndarray, at: int, one: int, other: int) -> int:
    """The first line break, `one` or `other` from `at` on, eight bytes at a time."""
    while at < len(buffer):
        word = word_at(buffer, at, at + 8) if at + 8 <= len(buffer) else word_at(buffer, at, len(buffer))
        a, b, c = word ^ NEWLINE * EACH_BYTE, word ^ one * EACH_BYTE, word ^ other * EACH_BYTE
        zero_bytes = ((a - EACH_BYTE) & ~a | (b - EACH_BYTE) & ~b | (c - EACH_BYTE) & ~c) >> 7 & EACH_BYTE
        if zero_bytes:
            return at + (lowest_bit(zero_bytes) >> 3)
        at += 8
    return len(buffer)


@inline
def is_padding(byte: int) -> bool:
    return byte <= SPACE and (1 << byte) & (1 << SPACE | 1 << TAB | 1 << RETURN) != 0


@kernel
def split_cells(buffer: np.ndarray, separator: int, quoting: int, grid: Grid) -> None:
    """Fill `grid`. A SPACE separator stands for any run of spaces and tabs."""
    other = TAB if separator == SPACE else separator
    at = cell = 0
    for line in range(len(grid.widths)):
        if at + 3 <= len(buffer) and word_at(buffer, at, at + 3) == BYTE_ORDER_MARK:
            at += 3
        grid.line_starts[line], grid.firsts[line] = at, cell
        first = filled = cell
        while True:
            start = at
            while quoting and at < len(buffer) and buffer[at] == SPACE:
                at += 1
            while quoting and at < len(buffer) and buffer[at] == QUOTE:  # again, at a doubled quote
                closing = next_stop(buffer, at + 1, QUOTE, QUOTE)
                if closing == len(buffer) or buffer[closing] != QUOTE:
                    break
                at = closing + 1
            end = at = next_stop(buffer, at, separator, other)
            while end > start and is_padding(buffer[end - 1]):
                end -= 1
            while start < end and is_padding(buffer[start]):
                start += 1
            if start < end or separator != SPACE:
                grid.cell_starts[cell], grid.cell_ends[cell] = start, end
                cell += 1
            if end - start > (2 if quoting and start < end and buffer[start] == QUOTE else 0):
                filled = cell
            if at == len(buffer) or buffer[at] == NEWLINE:
                break
            at += 1
        end = at
        while end > grid.line_starts[line] and buffer[end - 1] == RETURN:
            end -= 1
        grid.line_ends[line], grid.widths[line] = end, filled - first
        at += 1
    grid.firsts[len(grid.widths)] = cell
