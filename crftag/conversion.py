"""Rewriting a corpus in another format or label scheme."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from crftag.corpus import WORD
from crftag.errors import DataError
from crftag.files import FilePath, write_whole
from crftag.formats.cells import blank, label_ids
from crftag.formats.facts import UNKNOWN, Target
from crftag.formats.layout import TEXT_FORMATS, Layout
from crftag.formats.options import Reading, Writing
from crftag.formats.passage import NO_SPAN, Passage
from crftag.formats.reader import Note, open_reader, report_counts
from crftag.formats.source import Source
from crftag.formats.writer import Sink, Writer, destination, output_format
from crftag.prediction import Prediction
from crftag.schemes import detect_scheme, read_spans, write_spans
from crftag.strings import Strings, chain, offsets_of


def _columns_to_keep(layout: Layout) -> list[str]:
    """A column file's all, but for those that only number its rows."""
    if layout.format != "conll":
        return [*layout.feature_columns]
    return [name for name in layout.columns if name not in layout.counters]


def _labels(passage: Passage) -> Strings:
    return passage.batch.labels or blank(passage.batch.token_count)


def _prediction(
    names: list[str], ids: np.ndarray, offsets: np.ndarray, old: str | None, new: str | None
) -> Prediction:
    """Spans are read by the scheme `old`, and their labels written by `new` if there is one."""
    spans = read_spans(names, ids, offsets, old) if old else None
    if spans and new:
        names, rewritten = write_spans(spans, offsets, new)
        ids = np.where(ids < 0, -1, rewritten)
    return Prediction(names, ids, spans)


def _without_empty_sentences(passage: Passage) -> Passage:
    kept = np.flatnonzero(np.diff(passage.batch.offsets))
    records = passage.records and [passage.records[at] for at in kept.tolist() if passage.records[at]]
    return passage._replace(batch=passage.batch.take(kept), records=records)


def convert_files(
    paths: Sequence[FilePath],
    output: FilePath,
    reading: Reading,
    writing: Writing,
    scheme: str | None,
    note: Note,
) -> None:
    with write_whole(output) as stream:
        sink = Sink(stream, reading.codec, writing.terminal)
        for path in paths:
            _convert(Source(path, reading.codec), sink, reading, writing, scheme, note)


def _convert(
    source: Source, sink: Sink, reading: Reading, writing: Writing, scheme: str | None, note: Note
) -> None:
    """The whole file is read first, since its scheme is known only then."""
    reader = open_reader(source, reading, "optional", keep=_columns_to_keep)
    if reader.layout.format == "crfsuite":
        raise DataError(f"{source.name}: holds CRFsuite items, and no other format has room for attributes")
    layout, passages = reader.layout, [*reader.passages()]
    names, ids = label_ids(chain([_labels(passage).compact() for passage in passages]))
    sizes = np.concatenate([np.diff(passage.batch.offsets) for passage in passages])
    counts = Counter[str]()
    for passage in passages:
        counts.update(passage.counts)
    if counts[NO_SPAN] == np.count_nonzero(sizes):  # so they were never annotated
        names, ids = [], np.full_like(ids, -1)
    found = detect_scheme(names, ids, offsets_of(sizes))
    note(f"{source.name}: {layout.describe(found)}")
    if scheme and not found:
        raise DataError(f"{source.name}: the labels mark no spans, so have no scheme to change")
    format_name = output_format(layout, writing)
    afresh = format_name == "conll" and not (scheme or writing.into)
    own_column = layout.label_columns[0] if format_name == layout.format == "conll" and scheme else None
    into = destination(layout, format_name, writing.into or own_column, layout, ())
    unknown = UNKNOWN if reading.unknown_label is None else reading.unknown_label
    writer = Writer(format_name, Target(layout, into, unknown, is_conversion=True), afresh)
    sink.begin(format_name)
    for passage, own_ids in zip(
        passages, np.split(ids, offsets_of([p.batch.token_count for p in passages])[1:-1]), strict=True
    ):
        if layout.format not in TEXT_FORMATS and not writer.echoes:
            passage = _without_empty_sentences(passage)
        prediction = _prediction(names, own_ids, passage.batch.offsets, found, scheme)
        if scheme and prediction.spans:
            counts["ill-formed spans mended"] += prediction.spans.ill_formed
        if format_name == "inline":
            counts["spaces in words written as _"] += int(
                (passage.batch.columns[WORD].joined() == ord(" ")).sum()
            )
            if slashed := [name for name in prediction.names if "/" in name[:-1]]:
                raise DataError(
                    f"{source.name}: the label {slashed[0]} has a slash\nUse another format than inline."
                )
        sink.write(writer.write(passage._replace(batch=passage.batch._replace(labels=None)), prediction))
    report_counts(source.name, counts, note)
