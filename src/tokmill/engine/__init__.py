"""Turns a spec into running code."""
