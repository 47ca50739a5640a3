"""Rewrites the steps of a version "2.0" tokenizer.json as their version "1.0" equals."""

from typing import Any

from tokmill.spec import Pipeline


def downgrade(steps: dict[str, list[dict[str, Any]]], piece_normalizer: Any, byte_level: bool) -> None:
    raise ValueError('version "2.0" cannot be read yet')


def with_named_specials(pipeline: Pipeline) -> Pipeline:
    return pipeline
