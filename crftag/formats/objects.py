"""Writing JSON lines: crftag's own objects, and those that doccano and Prodigy import."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from crftag.corpus import WORD, Batch
from crftag.formats.cells import fractions, integers, label_ids, listed, replaced
from crftag.formats.facts import Target, around, number, spelt
from crftag.formats.passage import Passage
from crftag.prediction import Prediction
from crftag.schemes import Spans, read_spans
from crftag.strings import Strings, concat, interleave, offsets_of

Parts = list[Strings | str]
Fields = dict[str, Parts]  # for each key, the parts of each sentence's value

# Python's splitlines, among others, breaks lines at the last three.
ESCAPES = {b"\\": b"\\\\", b'"': b'\\"', b"\n": b"\\n", b"\t": b"\\t"} | {
    chr(code).encode(): b"\\u%04x" % code for code in (*range(9), *range(11, 32), 0x85, 0x2028, 0x2029)
}
PREDICTION_KEYS = ("labels", "spans", "probability", "confidence", "marginals", "nbest")


def _escaped(strings: Strings) -> Strings:
    return replaced(strings, ESCAPES)


def _quoted(names: Sequence[str]) -> list[str]:
    return [f'"{name}"' for name in _escaped(Strings.of(names)).tolist()]


def _array(offsets: np.ndarray, *item: Strings | str) -> Parts:
    return ["[", listed(offsets, ", ", *item), "]"]


def _labels(names: Sequence[str], ids: np.ndarray, offsets: np.ndarray) -> Parts:
    return _array(offsets, spelt(_quoted(names), ids, "null"))


def _code_points(buffer: np.ndarray, at: np.ndarray) -> np.ndarray:
    return (
        at - np.searchsorted(np.flatnonzero(buffer & 0xC0 == 0x80), at) if buffer.max(initial=0) > 127 else at
    )


class Placed:
    """Tokens placed in their texts: the input's, or else the tokens joined by spaces."""

    def __init__(self, passage: Passage) -> None:
        batch, self.offsets = passage.batch, passage.batch.offsets
        if passage.surfaces and batch.texts:
            self.texts, self.surfaces = batch.texts, passage.surfaces
        else:
            self.texts = listed(batch.offsets, " ", batch.columns[WORD])
            bounds = offsets_of(batch.columns[WORD].lengths + 1)
            self.surfaces = Strings(self.texts.buffer, bounds[:-1], bounds[1:] - 1)

    def ranges(
        self, firsts: np.ndarray, stops: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Strings, Strings, Strings]:
        """For runs of tokens: their offsets by sentence; each one's sentence's start, and its own place."""
        bounds = np.searchsorted(firsts, self.offsets)
        sentences = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
        covered = Strings(self.texts.buffer, self.surfaces.starts[firsts], self.surfaces.ends[stops - 1])
        at = np.stack([self.texts.starts[sentences], covered.starts, covered.ends])
        bases, starts, ends = _code_points(self.texts.buffer, at)
        return (
            bounds,
            self.offsets[sentences],
            integers(starts - bases),
            integers(ends - bases),
            _escaped(covered),
        )

    def spans(self, spans: Spans, confidence: np.ndarray | None = None, inclusive: bool = False) -> Parts:
        bounds, bases, starts, ends, texts = self.ranges(spans.starts, spans.ends)
        kinds = spelt(_quoted(spans.type_names), spans.types, "", '{"label": ', ', "start": ')
        first, last = integers(spans.starts - bases), integers(spans.ends - bases - inclusive)
        parts: Parts = [kinds, starts, ', "end": ', ends, ', "token_start": ', first, ', "token_end": ', last]
        ending: Parts = (
            ['"}'] if confidence is None else [fractions(confidence[:, None], ['", "confidence": ']), "}"]
        )
        return _array(bounds, *parts, ', "text": "', texts, *ending)

    @property
    def text(self) -> Parts:
        return ['"', _escaped(self.texts), '"']


def _probabilities(prediction: Prediction, offsets: np.ndarray) -> Fields:
    fields: Fields = {}
    if prediction.confidence is not None and prediction.probability is not None:
        fields["probability"] = [Strings.of([*map(number, prediction.probability.tolist())])]
        fields["confidence"] = _array(offsets, fractions(prediction.confidence[:, None]))
    if prediction.marginals is not None:
        keys = [f"{', ' if at else '{'}{name}: " for at, name in enumerate(_quoted(prediction.names))]
        fields["marginals"] = _array(offsets, fractions(prediction.marginals, keys), "}")
    if prediction.nbest_labels is not None and prediction.nbest_probability is not None:
        ranks = []
        for rank, (ids, values) in enumerate(
            zip(prediction.nbest_labels, prediction.nbest_probability, strict=True)
        ):
            labels, texts = (
                _labels(prediction.names, ids, offsets),
                Strings.of([*map(number, values.tolist())]),
            )
            item = concat(", " * (rank > 0) + '{"labels": ', *labels, ', "probability": ', texts, "}")
            ranks.append(item._replace(ends=np.where(np.isnan(values), item.starts, item.ends)))
        fields["nbest"] = ["[", concat(*ranks), "]"]
    return fields


def _gold(batch: Batch, placed: Placed | None, scheme: str | None) -> Fields:
    if batch.labels is None:
        return {}
    names, ids = label_ids(batch.labels)
    fields = {"gold_labels": _labels(names, ids, batch.offsets)}
    if placed and scheme:
        fields["gold_spans"] = placed.spans(read_spans(names, ids, batch.offsets, scheme))
    return fields


def _lines(fields: Fields, kept: Strings | None = None) -> bytes:
    """`kept` holds each object's other fields, each followed by a comma."""
    parts: Parts = ["{", kept] if kept else ["{"]
    for position, (key, value) in enumerate(zip(_quoted([*fields]), fields.values(), strict=True)):
        parts += [f"{', ' * (position > 0)}{key}: ", *value]
    return interleave(*parts, "}\n").joined().tobytes()


def _kept(passage: Passage, dropped: Sequence[str], keeps_gold: bool = False) -> Strings | None:
    """The input's own fields. With `keeps_gold`, its annotations get new names."""
    if passage.records is None:
        return None
    import json

    encode, texts = json.JSONEncoder(ensure_ascii=False).encode, []
    for content in passage.records:
        content = _with_gold(content) if keeps_gold else content
        text = encode({key: value for key, value in content.items() if key not in dropped})[1:-1]
        texts.append(text if text.isascii() else text.encode(errors="backslashreplace").decode())
    return around("", replaced(Strings.of(texts), dict([*ESCAPES.items()][-3:])), ", ")


def _with_gold(content: dict[str, Any]) -> dict[str, Any]:
    from crftag.formats.layout import LABEL
    from crftag.formats.records import Record

    if "gold_labels" in content or "gold_spans" in content:
        return content
    record = Record(content, "", None, [])
    labels, spans = record.label_key(LABEL), record.span_key(LABEL)
    gold = {"gold_labels": content[labels]} if labels else {}
    if spans:
        gold["gold_spans"] = [
            dict(zip(("start", "end", "label"), span, strict=False)) if isinstance(span, list) else span
            for span in content[spans]
        ]
    return content | gold


def write(passage: Passage, prediction: Prediction, target: Target) -> bytes:
    batch, fields = passage.batch, Fields()
    placed = Placed(passage) if WORD in batch.columns and (prediction.spans or passage.surfaces) else None
    if placed and passage.surfaces and passage.records is None:
        fields["text"] = placed.text
        if target.layout.format == "paragraphs":
            starts = (
                _code_points(placed.texts.buffer, placed.texts.starts) + passage.table.chunk.first_character
            )
            fields["offset"] = [Strings.of([*map(str, starts.tolist())])]
    for name, column in batch.columns.items():
        if name == WORD or (name in target.layout.feature_columns and passage.records is None):
            fields["tokens" if name == WORD else name] = _array(batch.offsets, '"', _escaped(column), '"')
    if prediction.names:
        fields[target.into[0] if target.into else "labels"] = _labels(
            prediction.names, prediction.labels, batch.offsets
        )
    if placed and prediction.spans:
        fields["spans"] = placed.spans(prediction.spans, prediction.span_confidence)
    fields |= _probabilities(prediction, batch.offsets) | _gold(batch, placed, target.scheme)
    is_gold_replaced = not target.is_conversion and not target.into
    dropped = [*fields, *(PREDICTION_KEYS if is_gold_replaced else ())]
    if (
        passage.records
        and not target.is_conversion
        and all("tokens" in content for content in passage.records)
    ):
        del fields["tokens"]
        dropped.remove("tokens")
    return _lines(fields, _kept(passage, dropped, is_gold_replaced))


def _spans_or_tokens(prediction: Prediction) -> Spans:
    """Where labels mark no spans, each token is one."""
    tokens = np.flatnonzero(prediction.labels >= 0)
    return prediction.spans or Spans(tokens, tokens + 1, prediction.labels[tokens], prediction.names)


def write_doccano(passage: Passage, prediction: Prediction, target: Target) -> bytes:
    placed, spans = Placed(passage), _spans_or_tokens(prediction)
    bounds, _, starts, ends, _ = placed.ranges(spans.starts, spans.ends)
    kinds = spelt(_quoted(spans.type_names), spans.types, "", ", ", "]")
    fields = {"text": placed.text, "label": _array(bounds, "[", starts, ", ", ends, kinds)}
    fields |= _probabilities(prediction, placed.offsets)
    return _lines(
        fields, _kept(passage, [*fields, *PREDICTION_KEYS, "tokens", "entities"], not target.is_conversion)
    )


def write_prodigy(passage: Passage, prediction: Prediction, target: Target) -> bytes:
    placed, tokens = Placed(passage), np.arange(passage.batch.token_count)
    _, bases, starts, ends, texts = placed.ranges(tokens, tokens + 1)
    is_spaced = np.append(placed.surfaces.starts[1:] > placed.surfaces.ends[:-1], False)[: len(tokens)]
    is_spaced[placed.offsets[1:][np.diff(placed.offsets) > 0] - 1] = False
    spaces = spelt([', "ws": false}', ', "ws": true}'], is_spaced.astype(np.int64), "")
    token: Parts = ['{"text": "', texts, '", "start": ', starts, ', "end": ', ends, ', "id": ']
    fields = {
        "text": placed.text,
        "tokens": _array(placed.offsets, *token, integers(tokens - bases), spaces),
        "spans": placed.spans(_spans_or_tokens(prediction), prediction.span_confidence, inclusive=True),
    } | _probabilities(prediction, placed.offsets)
    return _lines(fields, _kept(passage, [*fields, *PREDICTION_KEYS], not target.is_conversion))
