"""Frozen structs that describe a tokenizer. Components keep tokenizer.json's type and field names."""

from tokmill.spec.pipeline import AddedToken, Pipeline
from tokmill.spec.settings import ROLES, UNLIMITED, Settings

__all__ = ["ROLES", "UNLIMITED", "AddedToken", "Pipeline", "Settings"]
