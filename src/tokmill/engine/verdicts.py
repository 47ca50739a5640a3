"""What a pre-tokenizer can promise about the gap between two characters, whatever surrounds them."""

# Cutting there could change the words.
UNSAFE = 0
# Each side alone gives the same words, but the two that meet at the gap may really be one.
LOOSE = 1
# Likewise, and they always are one.
INSIDE = 2
# Each side alone gives exactly its words.
BREAK = 3
# A break where the right character is dropped, so that no word starts at the gap.
DROP = 4
# Added to one of the above: there is a break before the left character, and the verdict needs a cut there.
BEFORE = 8

# The letters around a seam, which chain.py describes.
SMALL_LETTERS = "abcdefghijklmnopqrstuvwxyz"
