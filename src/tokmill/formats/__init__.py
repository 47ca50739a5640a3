"""Turns tokenizer files into a spec, and back."""

from tokmill.formats.loading import load

__all__ = ["load"]
