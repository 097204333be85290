"""Telling an input's format and layout from its first bytes, and saying what was found."""

import re

from crftag.corpus import WORD
from crftag.errors import DataError
from crftag.formats.layout import LABEL, SEPARATOR_NAMES, Layout
from crftag.formats.options import Reading
from crftag.formats.passage import Expectation, Gold
from crftag.formats.source import Chunk, Source

TEXT_FORMATS = ("text", "paragraphs", "tokens")
BOM = "\ufeff"


def sample_of(source: Source, size: int | None = None) -> Chunk:
    """Bytes that can't be decoded are reported when their chunk is read."""
    start = source.peek() if size is None else source.peek(size)
    return Chunk(start.decode(errors="replace").encode(), source.name)


def detect_format(source: Source, reading: Reading, gold: Gold, model: Expectation | None) -> str:
    if reading.input_format != "auto":
        return reading.input_format
    first_line = sample_of(source, 1).data.decode().strip(f"{BOM} \r\n")
    if _is_json(first_line):
        return "jsonl"
    if model and not model.columns:
        return "crfsuite"
    if model and gold != "required" and not reading.columns and _is_sentence(first_line, model):
        return "text"
    return format_of_sample(source, reading, gold, model)


def _is_json(line: str) -> bool:
    return line.startswith("{") and line[1:].lstrip().startswith('"') and '":' in line.replace(" ", "")


def _is_sentence(line: str, model: Expectation) -> bool:
    """Whether a first line can be nothing else: no row, comment, header or run of word/LABEL."""
    words = line.split()
    if not words or "\t" in line or line.startswith(("#", "-DOCSTART-")) or all("/" in w[1:] for w in words):
        return False
    if len(words) < 3:
        return line[-1] in "。！？" or (len(words) == 2 and line[-1] in ".!?" and words[1][:-1].islower())
    from crftag.formats.tags import LABEL_NAMES, is_tag

    formal = [w for w in words[1:] if w in model.labels or w in "_-" or (w.isupper() and is_tag(w))]
    if words[-1] in ".!?" or (line[-1] in '.!?"”' and words[-1][:-1].strip(".!?").isalpha()):
        return 2 * len(formal) < len(words) and any(map(str.isalnum, "".join(words[1:])))
    is_row = words[-1].isupper() or is_tag(words[-1]) or formal or re.search(r"\S[,;|]\S|[,;|]$", line)
    if is_row or any(word.lower().strip(",;") in LABEL_NAMES for word in words):
        return False
    return len(words) > len(model.layout.columns if model.layout else ()) or line[0].isalpha() > is_tag(
        words[0]
    )


def format_of_sample(source: Source, reading: Reading, gold: Gold, model: Expectation | None) -> str:
    from crftag.formats.survey import Column, best_survey

    sample = sample_of(source)
    lines = [
        line
        for line in (each.strip(f"{BOM} \t\r") for each in sample.data.decode().split("\n")[:300])
        if line
    ]
    rows = [line for line in lines if not line.startswith("#")] or lines
    if not lines:
        return "conll" if gold == "required" else "text"
    if "\0" in lines[0]:
        source_start = Chunk(source.peek(1), source.name)
        source_start.check(source.codec)
        raise sample.error(
            0, "holds NUL bytes, so is not UTF-8 text\nIf it is UTF-16, add --encoding utf-16-le."
        )
    if _is_json(lines[0]) or re.match(r'\[\s*\{\s*"|\{\s*"\w+"\s*:', "".join(lines[:3])):
        return "jsonl"
    if 2 * sum(bool(re.match(r"\d+([-.]\d+)?(\t[^\t]+){9}$", row)) for row in rows) > len(rows):
        return "conllu"
    if reading.columns:
        return "conll"
    labels = model.labels if model else []
    items = [item for row in rows for item in row.split()][:1000]
    slashed = [item.rpartition("/")[2] for item in items if "/" in item[1:-1]]
    if len(slashed) > 0.75 * len(items):
        tags = Column(slashed)
        if gold == "required" or tags.has_tags or tags.has_capitals or tags.holds(labels) > 0.5:
            return "inline"
    survey = best_survey(sample, unknown_label=reading.unknown_label)
    if not model and _has_attributes(rows):
        return "crfsuite"
    if survey.width == 1:
        return "conll" if survey.header_row is not None or _is_token_list(rows, survey.blocks) else "text"
    if survey.fit <= 0.5 or any(
        column.share(lambda cell: cell.count(" ") > 3) > 0.5
        for column in survey.columns[-1:]
        if survey.header_row is None
    ):
        return "text"
    if survey.header_row is not None or survey.separator == "\t" or (gold == "required" and survey.fit > 0.8):
        return "conll"
    is_labelled = any(
        (column.has_tags or column.holds(labels) > 0.7 or (column.has_capitals and at > 0))
        and (at > 0 or column.counts.keys() - {"I", "A"})
        for at, column in enumerate(survey.columns)
    )
    is_regular = survey.fit == 1 and len(survey.rows) >= max(20, 2 * survey.blocks) and survey.blocks > 2
    return "conll" if is_labelled or is_regular else "text"


def _has_attributes(rows: list[str]) -> bool:
    """CRFsuite's items: after a label come cells such as w[0]=the or length:3, often in varying number."""
    items = [row.split("\t")[1:] for row in rows[:50]]
    cells = [cell for item in items for cell in item]
    marked = sum("=" in cell[1:] or ":" in cell[1:] for cell in cells)
    opened = sum("=" in item[0][1:] or ":" in item[0][1:] for item in items if item)
    widths = [len(item) for item in items]
    is_uneven = len(set(widths)) > 2 and 2 * max(map(widths.count, widths)) <= len(widths)
    labels = {row.partition("\t")[0] for row in rows[:50]}
    repeats = len(labels) <= max(5, 0.6 * len(items))
    return (2 * marked > len(cells) and (repeats or min(widths) > 1) and 2 * opened > len(items)) or (
        repeats and min(widths) > 0 and (is_uneven or (2 * marked > len(cells) and min(widths) > 1))
    )


def _is_token_list(rows: list[str], blocks: int) -> bool:
    """A token a line: short lines, with blank lines between runs of them or punctuation standing alone."""
    lone_marks = sum(row in ".,!?。，" for row in rows)
    attached_marks = sum(row[-1] in ".!?。！？" for row in rows if len(row) > 4)
    spaced = sum(" " in row for row in rows)
    if sum(map(len, rows)) > 15 * len(rows) or attached_marks > 0.1 * len(rows):
        return False
    return len(rows) > 1 and (
        lone_marks > 0 and spaced < 0.6 * len(rows) or (not spaced and 1 < blocks < len(rows))
    )


def detect_layout(source: Source, reading: Reading, gold: Gold, model: Expectation | None) -> Layout:
    found = detect_format(source, reading, gold, model)
    if found == "conll":
        from crftag.formats.roles import column_layout
        from crftag.formats.survey import best_survey

        survey = best_survey(sample_of(source), len(reading.column_names), reading.unknown_label)
        if not len(survey.filled):
            return Layout("conll", (WORD, LABEL), (LABEL,))
        return column_layout(survey, reading, gold, model)
    if found == "conllu":
        from crftag.formats.conllu import conllu_layout

        return conllu_layout(reading, model)
    if found == "jsonl":
        from crftag.formats.jsonl import jsonl_layout

        return jsonl_layout(reading, model)
    if found in TEXT_FORMATS and gold == "required":
        raise DataError(
            f"{source.name}: reads as plain text, with no labels\n"
            "Give a labelled corpus, or name this one's format with -i, as in -i conll."
        )
    words = () if found == "crfsuite" else (WORD,)
    return Layout(found, words) if found in TEXT_FORMATS else Layout(found, (*words, LABEL), (LABEL,))


DESCRIPTIONS = {
    "text": "text, a sentence a line",
    "paragraphs": "paragraphs",
    "tokens": "tokens, a sentence a line",
    "inline": "inline, word/LABEL",
    "jsonl": "JSONL",
    "crfsuite": "CRFsuite items",
}


def describe(layout: Layout, scheme: str = "", advise: bool = False) -> str:
    """One line on how a file is read."""
    suffix = f" ({scheme})" if scheme else ""
    if layout.format == "conllu":
        return f"CoNLL-U; label {'+'.join(layout.label_columns)}{suffix}"
    if layout.format != "conll":
        return DESCRIPTIONS[layout.format] + suffix
    dialect, numbers = layout.dialect, {name: at for at, name in enumerate(layout.columns, 1)}
    facts = [f"conll columns split by {SEPARATOR_NAMES[dialect.separator]}"]
    if dialect.preamble:
        facts.append(f"{'header' if dialect.header else 'title'} ends on line {dialect.preamble}")
    facts += [f"sentence id in column {at + 1}" for at in dialect.sentence_ids]
    facts += [f"{name} in column {numbers[name]}" for name in (WORD, *layout.feature_columns)]
    facts += [f"label in column {numbers[name]}{suffix}" for name in layout.label_columns]
    used = {WORD, *layout.feature_columns, *layout.label_columns}
    counters = (dialect.index, *dialect.sentence_ids)
    unused = [name for at, name in enumerate(layout.columns) if name not in used and at not in counters]
    if unused:
        facts.append(f"unused: column {', '.join(str(numbers[name]) for name in unused)}")
    if unused and advise:
        names = [LABEL if name in layout.label_columns else name for name in layout.columns]
        choice = ",".join("_" if at in counters else name for at, name in enumerate(names))
        facts[-1] += f" (--columns {choice} makes features of them; --label {numbers[unused[0]]} learns one)"
    return "; ".join(facts)
