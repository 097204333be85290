"""What tags and column headings commonly look like: the evidence that detection starts from."""

import re

UPOS = set("ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split())  # noqa: SIM905
COMMON_TAG = (
    r"[BIOESMLU]|o|[BIESMLUbiesmlu][-_].+|.+-[BIES]|[A-Z]\w+=\w.*"  # span labels and morphology
    r"|NNP?S?|VB[DGNPZ]?|(JJ|RB)[RS]?|W?DT|(PRP|WP)\$?|IN|CC|CD|MD|TO|POS|RP|WRB|EX|UH"
)
WORD_NAMES = ("word", "words", "token", "tokens", "form", "wordform", "char", "character", "text", "term")
LABEL_NAMES = (
    *("label", "labels", "gold", "ner", "ner_tag", "ner_tags", "ne", "entity", "bio", "iob", "tag", "tags"),
    *("class", "chunk", "upos", "pos", "pos_tag", "pos_tags", "xpos", "predicted"),
)
SENTENCE_NAME = r"(sent(ence)?|seq(uence)?|utterance)_?(id|idx|index|no|nr|num|number)?"


def is_tag(text: str) -> bool:
    return text.upper() in UPOS or bool(re.fullmatch(COMMON_TAG, text))


def as_name(heading: str) -> str:
    return re.sub(r"\W+", "_", heading.lower()).strip("_")
