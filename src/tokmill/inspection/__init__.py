"""Shows what a tokenizer does to a text, and finds what is wrong with its folder."""
