"""Pretraining objectives. Each turns rows of ids into `input_ids` and `labels`, and serves as a collator."""
