"""From sentences to attributes: templates, the attribute index, and knowledge from outside the corpus."""
