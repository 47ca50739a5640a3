"""Learns new vocabularies from text."""

from tokmill.training.api import train, train_like
from tokmill.training.report import Report, measure

__all__ = ["Report", "measure", "train", "train_like"]
