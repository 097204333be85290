"""From cells to attributes. All that depends on one cell alone is worked out once for each distinct cell.

C columns. A cell's *facts* are the value ids of its views, then the attributes that these start. A *window*
is a column at an offset. The first cells of a column stand beyond the sentence: `reach` before, `reach` after.
"""

from typing import NamedTuple

import numpy as np

from crftag.kernels.interning import MISSING, StringTable, find_string
from crftag.kernels.loader import kernel
from crftag.kernels.pairs import PairTable, find_pair
from crftag.kernels.simd import WIDTH, load, splat, store
from crftag.kernels.views import Views, apply_views


@kernel
def describe_cells(
    cells: StringTable,
    views: Views,
    heads: np.ndarray,
    values: StringTable,
    pairs: PairTable,
    add: int,
    facts: np.ndarray,
    progress: np.ndarray,
) -> None:
    """Set facts [cells, V + H] for the cells progress[0]:progress[1].

    heads is int64 [H, 2]: a template's root attribute, and the view that its first atom reads.
    """
    for cell in range(progress[0], progress[1]):
        apply_views(views, cells.buffer, cells.offsets[cell], cells.offsets[cell + 1])
        for view in range(len(views.steps)):
            start, end = views.ranges[view, 0], views.ranges[view, 1]
            facts[cell, view] = (
                find_string(values, views.scratch, start, end, add) if start < end else MISSING
            )
        for head in range(len(heads)):
            value = facts[cell, heads[head, 1]] if heads[head, 0] else MISSING
            facts[cell, len(views.steps) + head] = find_pair(pairs, heads[head, 0], value, add)


class Program(NamedTuple):
    windows: np.ndarray  # int64 [windows, 3]: the column, the offset, which of a cell's sums is read there
    atoms: np.ndarray  # int64 [atoms, 2]: the window and the fact; a template's first gives an attribute
    atom_offsets: np.ndarray  # int64 [K + 1], for K templates
    first_edge: int  # the templates from here on weigh label pairs, which the first token lacks
    reach: int
    here: np.ndarray  # int64 [windows]: room for the cell in each


@kernel
def extract(
    program: Program,
    cells: np.ndarray,
    offsets: np.ndarray,
    facts: np.ndarray,
    pairs: PairTable,
    add: int,
    attributes: np.ndarray,
    sums: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Set attributes [T, K] from cells [C, T] and facts [C, cells, V + H].

    When tagging, also start scores [T, columns] from sums [C, cells, sums a cell, W], the scores of the
    one-atom templates, which `program` then leaves out.
    """
    windows, atoms, here = program.windows, program.atoms, program.here
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        for t in range(start, end):
            for window in range(len(windows)):
                at = t + windows[window, 1]
                if start <= at < end:
                    here[window] = cells[windows[window, 0], at]
                else:
                    here[window] = start - 1 - at if at < start else program.reach + at - end
            for template in range(attributes.shape[1]):
                first = program.atom_offsets[template]
                attribute = facts[windows[atoms[first, 0], 0], here[atoms[first, 0]], atoms[first, 1]]
                attribute *= t > start or template < program.first_edge
                for atom in range(first + 1, program.atom_offsets[template + 1]):
                    if attribute:
                        value = facts[windows[atoms[atom, 0], 0], here[atoms[atom, 0]], atoms[atom, 1]]
                        attribute = find_pair(pairs, attribute, value, add)
                attributes[t, template] = attribute
            for lane in range(0, scores.shape[1], WIDTH):
                total = splat(0.0)
                for window in range(len(windows) if lane < sums.shape[3] else 0):
                    total += load(sums, windows[window, 0], here[window], windows[window, 2], lane)
                store(total, scores, t, lane)
