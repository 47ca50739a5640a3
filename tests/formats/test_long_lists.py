import gc
import random
import subprocess
import sys

import pytest

from tokmill import AutoTokenizer
from tokmill.formats.long_lists import piece_ids


def test_piece_ids_are_those_of_a_dictionary():
    rng = random.Random(0)
    # "a" and "š" share their low byte.
    words = ["".join(rng.choices("aš<▁😀\0", k=rng.randint(0, 3))) for _ in range(400)]
    pieces = [(word, 0.0) for word in words[:200]]
    last = {word: id for id, (word, _) in enumerate(pieces)}
    for _ in range(100):
        wanted = set(rng.choices(words, k=rng.randint(0, 4)))
        assert piece_ids(pieces, wanted) == {word: last[word] for word in wanted if word in last}


def test_the_collector_never_sees_the_pieces():
    gc.disable()
    try:
        pieces = AutoTokenizer.from_pretrained("google-t5/t5-small").pipeline.model.vocab
        assert not gc.isenabled() and not any(map(gc.is_tracked, pieces))
    finally:
        gc.enable()


@pytest.mark.parametrize(("switch", "expected"), [("enable", b"True"), ("disable", b"False")])
def test_importing_leaves_the_collector_as_it_was(switch, expected):
    code = f"import gc; gc.{switch}(); import tokmill; print(gc.isenabled())"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == expected
