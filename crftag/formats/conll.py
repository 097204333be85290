"""Column files: a token a row."""

from functools import partial

import numpy as np

from crftag.corpus import WORD, Batch
from crftag.formats.cells import emptied
from crftag.formats.layout import SEPARATOR_NAMES, Layout
from crftag.formats.passage import Passage, Plan
from crftag.formats.source import Boundary, Chunk
from crftag.formats.table import Table, at_blank_lines, sentence_offsets

DOCUMENT_MARK = b"-DOCSTART-"


def boundary(layout: Layout) -> Boundary:
    dialect = layout.dialect
    return at_blank_lines(dialect.separator) if dialect.has_blank_lines else partial(_last_start, layout)


def _last_start(layout: Layout, lines: bytes) -> int:
    table = Table(Chunk(lines), layout.dialect.separator, layout.dialect.quoting)
    rows, _, _ = _token_rows(table, layout)
    starts = _numbered_starts(table, rows[table.fits(rows, len(layout.columns))], layout)
    return lines.rfind(b"\n", 0, table.lines.starts[starts[-1]]) + 1 if len(starts) else 0


def _numbered_starts(table: Table, rows: np.ndarray, layout: Layout) -> np.ndarray:
    """The rows, past the first, at which a sentence id changes or the index starts again."""
    dialect, starts = layout.dialect, np.zeros(len(table.widths), bool)
    for position in dialect.sentence_ids:
        cells = table.column(rows, position)
        filled = np.flatnonzero(cells.lengths)
        _, ids = cells.take(filled).distinct()
        starts[rows[filled[1:][ids[1:] != ids[:-1]]]] = True
    if dialect.index_ends_sentences and dialect.index is not None:
        values, ids = table.column(rows, dialect.index).distinct()
        numbers = np.array([float(text) if text.isdecimal() else np.nan for text in values.tolist()])[ids]
        starts[rows[1:][numbers[1:] <= numbers[:-1]]] = True
    return np.flatnonzero(starts)


def _comments(table: Table, layout: Layout) -> np.ndarray:
    """A line that starts with # is a token if it has a token's columns and is no `# key = value`."""
    rows = table.starting(b"#")
    if layout.dialect.hashes_are_comments or not len(rows):
        return rows
    lines, widths = table.lines.take(rows), table.widths[rows]
    is_spaced = (table.buffer.take(lines.starts + 1, mode="clip") == ord(" ")) & (lines.lengths > 2)
    is_token = table.fits(rows, len(layout.columns))
    if len(layout.columns) == 1:
        return rows[is_spaced]
    if layout.dialect.separator == " ":
        for position in 2, 3:
            wide = np.flatnonzero(widths > position)
            is_token[wide] &= emptied(table.written(rows[wide], position), "=").lengths > 0
    elif layout.dialect.quoting:
        is_token &= ~(is_spaced & (widths == 1))
    # Among tokens, a hashtag with too few columns is a fault, not a comment.
    is_hashtag = ~is_spaced & (widths < len(layout.columns)) & (lines.lengths > 1)
    doubtful = np.flatnonzero(is_hashtag & ~is_token)
    is_token[doubtful] = [
        text[1:].split()[0].isalnum() and " " not in text.strip()
        for text in lines.take(doubtful).tolist()
        if text[1:].split() or text
    ]
    return rows[~is_token]


def header_rows(table: Table, layout: Layout) -> np.ndarray:
    """The header, and its repeats in files that were joined."""
    if not (header := layout.dialect.header):
        return np.zeros(0, np.int64)
    rows = table.starting(header)
    return rows[table.lines.lengths[rows] == len(header)]


def _token_rows(table: Table, layout: Layout) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of the tokens, of what ends a sentence, and of the document marks."""
    is_break = table.widths == 0
    documents = table.starting(DOCUMENT_MARK)
    if layout.columns[0] != WORD and DOCUMENT_MARK in table.chunk.data:
        wide = np.flatnonzero(table.widths > layout.columns.index(WORD))
        words = emptied(table.column(wide, layout.columns.index(WORD)), [DOCUMENT_MARK.decode()])
        documents = np.union1d(documents, wide[words.lengths == 0])
    is_break[documents] = is_break[header_rows(table, layout)] = True
    is_break[: max(layout.dialect.preamble + 1 - table.chunk.first_line, 0)] = True
    is_token = ~is_break
    is_token[_comments(table, layout)] = False
    return np.flatnonzero(is_token), np.flatnonzero(is_break), documents


def check_widths(table: Table, rows: np.ndarray, width: int, separator: str) -> None:
    fits = table.fits(rows, width)
    if not fits.all():
        row = int(rows[fits.argmin()])
        raise table.chunk.error(
            row,
            f"expected {width} column{'s' * (width != 1)}, found {table.widths[row]}\n"
            f"Give each row the same columns, split by {SEPARATOR_NAMES[separator]}.",
        )


def marked(offsets: np.ndarray, rows: np.ndarray, marks: np.ndarray) -> np.ndarray | None:
    """For each sentence, whether one of the rows `marks` comes between it and the sentence before."""
    if not len(marks):
        return None
    flags = np.zeros(len(offsets), bool)
    flags[np.searchsorted(rows[offsets[:-1]], marks)] = True
    return flags[:-1]


def read(chunk: Chunk, plan: Plan) -> Passage:
    layout, dialect = plan.layout, plan.layout.dialect
    table = Table(chunk, dialect.separator, dialect.quoting)
    rows, breaks, documents = _token_rows(table, layout)
    check_widths(table, rows, len(layout.columns), dialect.separator)
    if not dialect.has_blank_lines:
        breaks = _numbered_starts(table, rows, layout)
    offsets = sentence_offsets(rows, breaks)
    columns = {name: table.column(rows, layout.columns.index(name)) for name in plan.columns}
    labels = None
    for name in plan.label_columns:
        labels = table.column(rows, layout.columns.index(name))
        if plan.gold == "required" and plan.unknown_label != "" and not labels.lengths.all():
            raise chunk.error(
                int(rows[labels.lengths.argmin()]),
                "the label is empty\nFill it in, or add --unknown-label '' to leave such tokens unlabelled.",
            )
    batch = Batch(columns, offsets, labels, opens_document=marked(offsets, rows, documents))
    return Passage(batch, table, rows)
