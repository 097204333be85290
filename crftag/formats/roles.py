"""Which column of a file holds the word, which the label, and which the features that a model reads."""

from collections.abc import Container

from crftag.corpus import WORD
from crftag.errors import DataError, UsageError
from crftag.formats.layout import LABEL, PREDICTED, Layout, unnamed
from crftag.formats.options import SKIPPED, Reading
from crftag.formats.passage import Expectation, Gold
from crftag.formats.survey import Column, Survey
from crftag.formats.tags import LABEL_NAMES, WORD_NAMES

NAME_THEM = "Name the columns, as in --columns word,pos,label; _ skips one."


def column_layout(survey: Survey, reading: Reading, gold: Gold, model: Expectation | None) -> Layout:
    if reading.column_names:
        layout = _as_named(survey, reading)
    else:
        layout = _as_trained(survey, gold, model) or _as_found(survey, gold, model.labels if model else ())
    if reading.label and not (model and gold != "required" and reading.label.lower() not in layout.columns):
        layout = _with_label(layout, layout.find(reading.label, "--label"))
    if model:
        layout = _with_features(layout, survey, reading, model)
    if gold == "required" and not layout.label_columns:
        raise _error(survey, f"no column holds labels\n{NAME_THEM}")
    return _with_dialect(layout, survey)


def scored_layout(survey: Survey, reading: Reading, has_gold: bool) -> Layout:
    """The last column but for confidences is the prediction; the gold one shares its labels."""
    last = max((at for at, column in enumerate(survey.columns) if not column.has_fractions), default=0)
    names = reading.column_names
    if names and len(names) in (survey.width, last):
        layout = _named_layout([*names, *[SKIPPED] * (survey.width - len(names))], reading)
    else:
        layout = _as_found(survey, "optional", survey.columns[last].counts, last)
    if reading.label and has_gold:
        layout = _with_label(layout, layout.find(reading.label, "--label"))
    columns = [unnamed(at) if name == PREDICTED else name for at, name in enumerate(layout.columns)]
    columns[last] = PREDICTED
    labels = tuple(name for name in layout.label_columns if name in columns) if has_gold else (PREDICTED,)
    if WORD not in columns or not labels:
        needs = "a word, a gold label and a prediction" if has_gold else "a word and a prediction"
        raise _error(survey, f"each row needs {needs}\n{NAME_THEM}")
    return _with_dialect(Layout("conll", tuple(columns), labels), survey)


def _error(survey: Survey, message: str) -> DataError:
    return survey.table.chunk.error(int(survey.rows[0]) if len(survey.rows) else 0, message)


def _with_dialect(layout: Layout, survey: Survey) -> Layout:
    used = [layout.columns.index(name) for name in (*layout.label_columns, *layout.feature_columns)]
    return layout._replace(dialect=survey.dialect(layout.columns.index(WORD), used))


def _with_label(layout: Layout, name: str) -> Layout:
    if name == WORD:
        raise UsageError("--label: the word can't be its own label")
    columns = [unnamed(at) if each == LABEL != name else each for at, each in enumerate(layout.columns)]
    features = [each for each in layout.feature_columns if each != name]
    return Layout("conll", tuple(columns), (name,), tuple(features))


def _named_layout(names: list[str], reading: Reading) -> Layout:
    word = next((name for name in WORD_NAMES if name in names), None)
    if word is None:
        raise UsageError(f"--columns {','.join(names)}: one column must be called word")
    names = [WORD if name == word else name for name in names]
    columns = tuple(unnamed(at) if name == SKIPPED else name for at, name in enumerate(names))
    if len(set(columns)) < len(columns):
        raise UsageError(f"--columns {','.join(names)}: col1, col2... are the names of those positions")
    features = tuple(name for name in names if name not in (WORD, LABEL, SKIPPED))
    return Layout("conll", columns, (LABEL,) if LABEL in names else (), features)


def _as_named(survey: Survey, reading: Reading) -> Layout:
    names = reading.column_names
    if len(names) != survey.width and len(survey.rows):
        raise _error(survey, f"--columns names {len(names)} columns, found {survey.width}\n{NAME_THEM}")
    return _named_layout(names, reading)


def _as_trained(survey: Survey, gold: Gold, model: Expectation | None) -> Layout | None:
    """The training file's layout, with or without its label column, unless the file plainly has another."""
    if not model:
        return None
    trained = model.layout
    if not trained or trained.format != "conll":
        trained = Layout("conll", (*dict.fromkeys([WORD, *model.columns]), LABEL), (LABEL,))
    if survey.width != len(trained.columns):
        unlabelled = tuple(name for name in trained.columns if name not in trained.label_columns)
        trained = Layout("conll", unlabelled)
    if survey.width != len(trained.columns) or WORD not in trained.columns:
        return None
    word, needs_more = trained.columns.index(WORD), len(model.columns) > 1
    if survey.header_row is not None and {*survey.names} & {*WORD_NAMES}:
        if {*model.columns} <= {WORD, *survey.names} or survey.names[word] not in WORD_NAMES:
            return None
    elif (survey.columns[word].is_index or survey.columns[word].has_tags) and _find_word(survey) != word:
        return None
    if not needs_more and gold != "ignored":
        held = [survey.columns[at].holds(model.labels) > 0.5 for at in range(survey.width) if at != word]
        expected = [name in trained.label_columns for name in trained.columns if name != WORD]
        if any(held) and not any(map(min, held, expected)):
            return None
    return Layout("conll", trained.columns, trained.label_columns)


def _as_found(survey: Survey, gold: Gold, labels: Container[str], width: int | None = None) -> Layout:
    """By the header, or else by the content of the first `width` columns."""
    names = list(survey.names)
    word = _find_word(survey, width)
    others = [at for at in range(survey.width if width is None else width) if at != word]
    label = _find_label(survey, word, others, labels)
    if gold == "required" and not labels and survey.header_row is None and label is not None:
        _refuse_doubt(survey, word, label)
    names[word] = WORD
    if label is not None and names[label] == unnamed(label) and LABEL not in names:
        names[label] = LABEL
    return Layout("conll", tuple(names), () if label is None else (names[label],))


def _find_word(survey: Survey, width: int | None = None) -> int:
    """The first column of text, unless it holds labels and a later one holds words."""
    for name in WORD_NAMES:
        if name in survey.names:
            return survey.names.index(name)
    columns = survey.columns[:width]
    text = [at for at, c in enumerate(columns) if c.variety and not c.has_numbers and not c.is_sentence_id]
    if not text or (text[0] == len(columns) - 1 and columns[-1].has_tags and len(columns) == 2):
        return 0
    richest = max(columns[at].variety for at in text)
    is_open = richest > 0.12 * len(survey.rows)

    def is_word(column: Column) -> bool:
        is_narrow = column.variety < (1 if column.has_capitals else 0.4) * richest
        return not column.has_tags and not (is_open and is_narrow)

    return next((at for at in text if is_word(columns[at])), text[0])


def _find_label(survey: Survey, word: int, others: list[int], labels: Container[str]) -> int | None:
    """After a running index, the first label-like column past the word; otherwise the last one."""
    columns, words = survey.columns, survey.columns[word]
    usable = [
        at
        for at in others
        if (columns[at].variety or columns[at].has_unknowns)
        and not (columns[at].has_fractions or columns[at].is_index)
        and not (columns[at].is_sentence_id and (at < word or columns[at].variety == survey.blocks > 2))
    ]
    likely = [
        at
        for at in usable
        if columns[at].has_tags or columns[at].has_capitals or columns[at].variety <= 0.4 * words.variety
    ]
    familiar = [at for at in usable if columns[at].holds(labels) > 0.5]
    for name in LABEL_NAMES:
        if name in survey.names and survey.names.index(name) in (familiar or others):
            return survey.names.index(name)
    candidates = familiar or likely or usable
    past_word = [at for at in candidates if at > word]
    if past_word and any(column.is_index for column in columns[:word]):
        return past_word[0]
    return candidates[-1] if candidates else None


def _refuse_doubt(survey: Survey, word: int, label: int) -> None:
    words, labels = survey.columns[word], survey.columns[label]
    if labels.has_tags or labels.has_capitals or len(survey.rows) < 50:
        return
    if labels.variety > max(0.2 * len(survey.rows), 0.6 * words.variety):
        raise _error(survey, f"no column looks like labels: each has too many values\n{NAME_THEM}")
    if labels.variety > 2 * words.variety > 2:
        raise _error(survey, f"column {word + 1} or column {label + 1} could hold the labels\n{NAME_THEM}")


def _with_features(layout: Layout, survey: Survey, reading: Reading, model: Expectation) -> Layout:
    """Find each column that the model reads. One that training left unnamed goes by its position."""
    columns, features = list(layout.columns), tuple(name for name in model.columns if name != WORD)
    for at, name in enumerate(columns):
        if name in layout.feature_columns and name not in features and unnamed(at) in features:
            columns[at] = unnamed(at)
    is_understood = (
        reading.column_names or survey.header_row is not None or _as_trained(survey, "ignored", model)
    )
    for name in features:
        if name not in columns or name in layout.label_columns or not is_understood:
            raise _error(survey, missing_column(model, f"found {survey.width} column(s) here"))
        if not reading.column_names and survey.columns[columns.index(name)].holds(model.labels) > 0.8:
            raise _error(
                survey,
                f"column {columns.index(name) + 1} holds the model's own labels, where it expects {name}\n"
                f"Add that column, or if this is meant, say so with --columns {','.join(columns)}.",
            )
    return layout._replace(columns=tuple(columns), feature_columns=features)


def missing_column(model: Expectation, found: str) -> str:
    needs = ",".join(model.columns)
    return (
        f"the model reads the columns {needs}; {found}\n"
        f"Give it those, and say where they are with --columns, as in --columns {needs},_"
    )
