"""What a corpus shows of tokenising: its tokens as they were written, and where no space lay between them.

A sentence's own text tells where the spaces were. Without one, they are put back as most writing has them.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from crftag.corpus import WORD, Batch
from crftag.kernels.tokenizing import GLUED, LINE_START, SPACED, Pieces
from crftag.kernels.unicode import DIGIT, LOWER
from crftag.strings import Strings, offsets_of, ranges
from crftag.tokenizer.conventions import ALPHANUMERIC, HYPHEN, LETTER
from crftag.tokenizer.endings import replaced
from crftag.tokenizer.pieces import UNSPACED, WIDE_STOP, cut_into_pieces, symbol_set

APOSTROPHE = ord("'")
LEANS_LEFT = symbol_set(".,;:!?)]}%'", WIDE_STOP)
LEANS_RIGHT = symbol_set("([{$`#@", WIDE_STOP)


class Evidence(NamedTuple):
    written: Pieces  # of the tokens, spaced as in running text
    opens_token: np.ndarray  # bool [P + 1]
    compounds: Counter[tuple[str, ...]]  # (token, *its words), where it has several
    simple: Strings  # the other tokens
    has_text: bool


def _tokens_of(batch: Batch) -> tuple[Strings, np.ndarray]:
    """The tokens, a multiword token being one, and where the words of each begin."""
    words, opens = batch.columns[WORD], np.ones(batch.token_count + 1, bool)
    if batch.multiwords is None or batch.multiword_sizes is None:
        return words, np.arange(len(opens))
    first = np.flatnonzero(batch.multiword_sizes)
    opens[ranges(first + 1, np.minimum(first + batch.multiword_sizes[first], words.size))] = False
    opens[batch.offsets] = True
    return replaced(words, first, batch.multiwords.take(first).compact()).take(opens[:-1]), np.flatnonzero(
        opens
    )


def _glue_in_texts(texts: Strings, ink: np.ndarray, sentences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The tokens of sentences whose text they spell, and whether each is glued to the one before.

    Token t starts after ink[t] bytes that are no space; sentence s starts at token sentences[s].
    """
    pieces, offsets = cut_into_pieces(texts)
    text_ink = offsets_of(pieces.ends - pieces.starts)
    fitting = np.flatnonzero(np.diff(text_ink[offsets]) == np.diff(ink[sentences]))
    tokens = ranges(sentences[fitting], sentences[fitting + 1])
    shifts = np.repeat((text_ink[offsets] - ink[sentences])[fitting], np.diff(sentences)[fitting])
    is_glued = np.ones(text_ink[-1] + 1, bool)
    is_glued[text_ink[:-1]] = pieces.before == GLUED
    return tokens, is_glued[ink[tokens] + shifts]


def _tight_signs(pieces: Pieces, firsts: np.ndarray) -> np.ndarray:
    """The tokens that are a sign which this corpus cuts out of words and numbers: non - toxic, 0 . 5."""
    symbols = pieces.symbols
    places = np.flatnonzero(symbol_set("-/.,:").take(symbols[1:])) + 1
    left, sign, right = symbols[places - 1], symbols[places], symbols[places + 1]
    in_word = HYPHEN.take(sign) & ALPHANUMERIC.take(left) & ALPHANUMERIC.take(right)
    places = places[in_word | (left == DIGIT) & (right == DIGIT)]
    is_alone = (pieces.before[places] != GLUED) & (pieces.before[places + 1] != GLUED)
    alone, inside = (np.bincount(symbols[places[chosen]], minlength=256) for chosen in (is_alone, ~is_alone))
    return np.searchsorted(firsts, places[is_alone & (alone > 4 * inside + 10)[symbols[places]]])


def _likely_glue(pieces: Pieces, firsts: np.ndarray, sentences: np.ndarray) -> np.ndarray:
    """Whether each token would be written with no space before it."""
    symbols, sizes = pieces.symbols, np.diff(firsts)
    first, previous = symbols[firsts[:-1]], symbols[firsts[:-1] - 1]
    glued = (first == UNSPACED) | (previous == UNSPACED) | LEANS_RIGHT.take(previous)
    glued |= LEANS_LEFT.take(first) & (first != previous) & ~ALPHANUMERIC.take(symbols[firsts[1:] - 1])

    quotes = np.flatnonzero(first == ord('"'))
    rank = (
        np.arange(len(quotes))
        - np.searchsorted(quotes, sentences)[np.searchsorted(sentences, quotes, "right") - 1]
    )
    tight = _tight_signs(pieces, firsts)
    second = symbols.take(firsts[:-1] + 1, mode="clip")
    elided = np.flatnonzero((sizes == 2) & LETTER.take(first) & (second == APOSTROPHE))  # l' eau
    elided = elided[pieces.lengths[firsts[elided]] <= 2]
    glued.put(np.concatenate([quotes + 1 - rank % 2, tight, tight + 1, elided + 1]), True, mode="clip")

    glued |= (sizes == 2) & (first == APOSTROPHE) & LETTER.take(second)  # John 's
    clitics = np.flatnonzero((sizes == 3) & (first == LOWER) & (second == APOSTROPHE))  # did n't, but not i'm
    letters = pieces.codes[firsts[clitics]]
    is_short = (pieces.lengths[firsts[clitics]] == 1) & (pieces.lengths[firsts[clitics] + 2] == 1)
    opening = letters[~LETTER.take(previous[clitics]) | np.isin(clitics, sentences)]
    for letter in np.unique(letters[is_short]):
        if 20 * np.count_nonzero(opening == letter) < np.count_nonzero(letters == letter):
            glued[clitics[is_short & (letters == letter)]] = True
    return glued


def gather_evidence(batch: Batch) -> Evidence:
    tokens, word_offsets = _tokens_of(batch)
    sentences = np.searchsorted(word_offsets, batch.offsets)
    pieces, firsts = cut_into_pieces(tokens)
    glued, has_text = _likely_glue(pieces, firsts, sentences), False
    if batch.texts is not None:
        known, is_glued = _glue_in_texts(
            batch.texts, offsets_of(pieces.ends - pieces.starts)[firsts], sentences
        )
        glued[known], has_text = is_glued, 2 * len(known) > tokens.size
    opens_token = pieces.before == LINE_START
    pieces.before[firsts[:-1]] = np.where(glued, GLUED, SPACED)
    pieces.before[firsts[sentences]] = LINE_START

    # No gap lies inside a run of letters, and a clitic is best known by its spelling: endings split both.
    leaning = np.flatnonzero(pieces.before[firsts[:-1]] == GLUED)
    leaning = leaning[ALPHANUMERIC.take(pieces.symbols[firsts[leaning] - 1])]
    at = firsts[leaning]
    in_run = LETTER.take(pieces.symbols[at - 1]) & LETTER.take(pieces.symbols[at])
    is_clitic = (
        (pieces.symbols[at] == APOSTROPHE) & LETTER.take(pieces.symbols[at + 1]) & ~opens_token[at + 1]
    )
    opens_token[at[is_clitic]] = False
    kept = np.ones(len(opens_token), bool)
    kept[at[in_run]] = False
    bounds = np.delete(np.arange(tokens.size + 1), leaning[in_run | is_clitic])

    sizes = np.diff(word_offsets[bounds])
    first, last = bounds[:-1][sizes > 1], bounds[1:][sizes > 1]
    forms = tokens.take(ranges(first, last)).grouped(offsets_of(last - first)).tolist()
    words = batch.columns[WORD].take(ranges(word_offsets[first], word_offsets[last])).tolist()
    limits = offsets_of(sizes[sizes > 1]).tolist()
    compounds = Counter(
        (form, *words[start:end]) for form, start, end in zip(forms, limits, limits[1:], strict=False)
    )
    written = Pieces(*[field[kept] for field in pieces])
    return Evidence(written, opens_token[kept], compounds, tokens.take(bounds[:-1][sizes == 1]), has_text)
