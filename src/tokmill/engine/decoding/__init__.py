"""Ids back to text.

Every decoder runs in three stages: tokens are rewritten (chain.py, edits.py), spelt as bytes and joined
(spelling.py), and the joined text is edited. Where the first two stages treat each token alone, as they
do for nearly every model, table.py holds their result for each id, and decoding is copying.
"""
