"""Reading any input: in chunks for tagging, or whole as a corpus."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from crftag import limits
from crftag.corpus import WORD, Batch, merge
from crftag.errors import DataError, UsageError
from crftag.files import FilePath
from crftag.formats.cells import emptied, label_ids
from crftag.formats.detection import TEXT_FORMATS, describe, detect_format, detect_layout, sample_of
from crftag.formats.layout import PREDICTED, Layout
from crftag.formats.options import Reading
from crftag.formats.passage import Expectation, Gold, Passage, Plan
from crftag.formats.source import SENTENCE_TOO_LONG, Chunk, Source
from crftag.strings import Strings

FORMATS = (*TEXT_FORMATS, "conll", "conllu", "inline", "jsonl", "crfsuite")
CORPUS_CHUNK_BYTES = 1 << 20

Note = Callable[[str], None]
Keep = Callable[[Layout], Iterable[str]]


def format_module(name: str) -> Any:
    """Each has the functions `boundary` and `read`."""
    if name not in FORMATS:
        raise UsageError(f"{name}: no such input format; there are auto, {', '.join(FORMATS)}")
    return import_module(f"crftag.formats.{'text' if name in TEXT_FORMATS else name}")


class Reader:
    """One input. Its chunks come in order, and any thread may read any of them."""

    def __init__(self, source: Source, plan: Plan) -> None:
        self.source, self.plan, self.layout = source, plan, plan.layout
        self._format = format_module(plan.layout.format)
        self.boundary = self._format.boundary(plan.layout)

    def chunks(self) -> Iterator[Chunk | None]:
        return self.source.chunks(self.boundary, counts_characters=self.layout.format == "paragraphs")

    def halve(self, chunk: Chunk) -> tuple[Chunk, Chunk] | None:
        """Two chunks of whole sentences, unless there is only one. A header stands apart."""
        data = chunk.data
        if chunk.first_line <= self.layout.dialect.preamble and 0 < data.find(b"\n") < len(data) - 1:
            return chunk.split(data.find(b"\n") + 1)
        for end in len(data) // 2, len(data) - 1:
            if cut := self.boundary(data[: data.rfind(b"\n", 0, end) + 1]):
                return chunk.split(cut)
        return None

    def passages(self) -> Iterator[Passage]:
        """At least one, however empty the input."""
        chunks = filter(None, self.chunks())
        yield self.read(next(chunks, Chunk(b"", self.source.name)))
        yield from map(self.read, chunks)

    def read(self, chunk: Chunk) -> Passage:
        chunk.check(self.source.codec)
        passage: Passage = self._format.read(chunk, self.plan)
        batch = passage.batch
        batch = batch._replace(
            labels=batch.labels and emptied(batch.labels, [self.plan.unknown_label]),
            lines=passage.rows + chunk.first_line,
            files=Strings.of([chunk.name]).take(np.zeros(batch.sentence_count, np.int64)),
        )
        _check_sizes(batch)
        return passage._replace(batch=batch)


def _check_sizes(batch: Batch) -> None:
    if batch.token_count > limits.SENTENCE_TOKENS:
        sizes = np.diff(batch.offsets)
        if sizes.max() > limits.SENTENCE_TOKENS:
            raise DataError(f"{batch.place(batch.offsets[sizes.argmax()])}: {SENTENCE_TOO_LONG}")
    for name, column in (*batch.columns.items(), ("label", batch.labels)):
        if column is None or not column.size:
            continue
        lengths = column.lengths
        if lengths.max() > limits.TOKEN_BYTES:
            raise DataError(
                f"{batch.place(int(lengths.argmax()))}: a {name} is longer than {limits.TOKEN_BYTES:,} bytes\n"
                "Split it or remove it."
            )
        if name == WORD and not lengths.all():
            raise DataError(
                f"{batch.place(int(lengths.argmin()))}: the word is empty\nFill it in or remove it."
            )


def open_reader(
    source: Source, reading: Reading, gold: Gold, model: Expectation | None = None, keep: Keep | None = None
) -> Reader:
    """Read as `model` expects, with its columns; or else those that `keep` names, or all but the label's."""
    layout = detect_layout(source, reading, gold, model)
    available = [name for name in layout.columns if name not in layout.label_columns]
    if model and (
        not {*model.columns} <= {*available} or (layout.format == "crfsuite") == bool(model.columns)
    ):
        from crftag.formats.roles import missing_column

        if source.peek(1).strip() or layout.format != "conll":
            problem = missing_column(model, f"this input is {describe(layout)}")
            if not model.columns:
                problem = "the model was trained on ready-made attributes\nGive it CRFsuite items."
            raise DataError(f"{source.name}:1: {problem}")
    wanted = {WORD, *(keep(layout) if keep else model.columns if model else available)}
    columns = tuple(name for name in available if name in wanted)
    return Reader(source, Plan(layout, columns, gold, reading.unknown_label, model))


class Corpus(NamedTuple):
    batch: Batch
    layout: Layout  # the first file's
    checksum: str  # each file's SHA-256, after decompression, with spaces between


def read_corpus(
    paths: Sequence[FilePath],
    reading: Reading = Reading(),  # noqa: B008
    note: Note = lambda message: None,
    like: Expectation | None = None,
    keep: Keep | None = None,
) -> Corpus:
    """Labelled files, each in its own layout, as one batch with no empty sentence."""
    corpora = []
    for path in paths:
        reader = open_reader(_whole(path, reading), reading, "required", like, keep)
        corpora.append(_read_all(reader, note, advise=like is None and not reading.columns))
        if (corpora[0].batch.attributes is None) != (corpora[-1].batch.attributes is None):
            raise DataError(f"{reader.source.name}: words and ready-made attributes can't be mixed")
    batch = merge([corpus.batch for corpus in corpora])
    return Corpus(batch, corpora[0].layout, " ".join(corpus.checksum for corpus in corpora))


def read_scored(path: FilePath, reading: Reading, note: Note) -> Corpus:
    """A tagger's output that also has the gold labels. The predictions are `batch.columns["predicted"]`."""
    return _read_output(path, reading, note, has_gold=True)


def read_predicted(path: FilePath, reading: Reading, note: Note, gold: Corpus) -> Corpus:
    """A tagger's output for `gold`. The predictions are `batch.labels`."""
    label = "+".join(gold.layout.label_columns) if gold.layout.format == "conllu" else None
    return _read_output(path, Reading(label=label, encoding=reading.encoding), note, has_gold=False)


def _read_output(path: FilePath, reading: Reading, note: Note, has_gold: bool) -> Corpus:
    from crftag.formats.roles import scored_layout
    from crftag.formats.survey import best_survey

    source = _whole(path, reading)
    found = detect_format(source, reading, "required", None)
    if found == "conll" and source.peek().strip():
        layout = scored_layout(best_survey(sample_of(source)), reading, has_gold)
    elif found == "jsonl" and has_gold:
        layout = Layout(found, (WORD, PREDICTED, "gold_labels"), ("gold_labels",))
    elif has_gold and found != "conll":
        raise DataError(
            f"{source.name}: has no room for both gold and predicted labels\nUse --pred with the gold file."
        )
    else:
        layout = detect_layout(
            source, reading._replace(label=reading.label if found == "conllu" else None), "required", None
        )
    columns = tuple(name for name in (WORD, PREDICTED)[: 1 + has_gold] if name in layout.columns)
    return _read_all(Reader(source, Plan(layout, columns, "required", reading.unknown_label)), note)


def _whole(path: FilePath, reading: Reading) -> Source:
    return Source(path, reading.codec, CORPUS_CHUNK_BYTES, checksum=True)


def _read_all(reader: Reader, note: Note, advise: bool = False) -> Corpus:
    batches, counts, source = [], Counter[str](), reader.source
    for passage in reader.passages():
        batches.append(_compacted(passage.batch))
        counts.update(passage.counts)
    batch = merge(batches)
    batch = batch if np.diff(batch.offsets).all() else batch.take(np.flatnonzero(np.diff(batch.offsets)))
    if not batch.token_count:
        raise DataError(f"{source.name}: holds no sentences")
    if batch.labels is None or not batch.labels.lengths.any():
        raise DataError(
            f"{source.name}: holds no labels\nName the column or field that has them with --label."
        )
    note(f"{source.name}: {describe(reader.layout, scheme_of(batch) or '', advise)}")
    report_counts(source.name, counts, note)
    return Corpus(batch, reader.layout, source.digest.hexdigest() if source.digest else "")


def _compacted(batch: Batch) -> Batch:
    """The same, without the chunk's buffer behind it."""
    fields = {
        name: value.compact() for name in ("labels", "texts", "multiwords") if (value := getattr(batch, name))
    }
    if batch.attributes:
        fields["attributes"] = batch.attributes._replace(names=batch.attributes.names.compact())
    return batch._replace(
        columns={name: column.compact() for name, column in batch.columns.items()}, **fields
    )


def scheme_of(batch: Batch) -> str | None:
    from crftag.schemes import detect_scheme

    return batch.labels and detect_scheme(*label_ids(batch.labels), batch.offsets)


def report_counts(name: str, counts: Counter[str], note: Note) -> None:
    if found := [f"{count:,} {what}" for what, count in counts.items() if count]:
        note(f"{name}: {'; '.join(found)}")
