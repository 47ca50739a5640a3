"""Reads files into a spec, and writes a spec to files."""
