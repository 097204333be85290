# Train each feature set on each corpus, and print a table of scores:  make -j -f data/experiment.mk

DATA := $(dir $(lastword $(MAKEFILE_LIST)))
OUT = build/experiment

# A feature set is a preset, or a file NAME.template beside this one.
FEATURES = default words spelling

CORPORA = ner pos
ner.train = $(DATA)train.conll
ner.test = $(DATA)test.conll
pos.train = $(DATA)train.conll
pos.test = $(DATA)test.conll
pos.options = --columns word,label,_

# A run's files are $(OUT)/CORPUS/FEATURES.*, so no two jobs write the same one.
ROWS = $(foreach corpus,$(CORPORA),$(FEATURES:%=$(OUT)/$(corpus)/%.row))

.PHONY: table
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

table: $(ROWS)
	@{ printf 'corpus\tfeatures\tscore\tkB\n'; cat $^; } | tee $(OUT)/results.tsv

$(OUT)/%.crf: $$($$(*D).train) $$(wildcard $(DATA)$$(*F).template)
	@mkdir -p $(@D)
	crftag train -q --threads 1 $< $($(*D).options) -t $(or $(word 2,$^),$(*F)) -m $@

$(OUT)/%.json: $(OUT)/%.crf $$($$(*D).test)
	crftag eval -q --threads 1 $(word 2,$^) -m $< --json > $@

# The score is F1 where the labels mark spans, and otherwise accuracy.
SCORE = import json; s = json.loads(input()); print("%.2f" % (100 * s.get("f1", s["accuracy"])))

$(OUT)/%.row: $(OUT)/%.json $(OUT)/%.crf
	@score=$$(python3 -c '$(SCORE)' < $<) && \
	printf '%s\t%s\t%s\t%d\n' $(*D) $(*F) $$score $$(($$(wc -c < $(word 2,$^)) / 1000)) > $@
