import random

import pytest

import tokmill
from tokmill.data.scanning import field_of_lines, is_utf8

PARTS = [b"a", b"a" * 30, *(char.encode() for char in "é\u0800\ud7ff\ue000語\U00010000\U0010ffff")]
FAULTS = [0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0, 0xC1, 0xC2, 0xE0, 0xED, 0xF0, 0xF4, 0xF5, 0xFF]


def damaged_texts():
    rng = random.Random(0)
    for _ in range(20_000):
        text = bytearray(b"".join(rng.choices(PARTS, k=rng.randrange(30))))
        place = rng.randint(0, len(text))
        text[place : place + rng.randrange(3)] = rng.choices(FAULTS, k=rng.randrange(3))
        yield bytes(text)


def test_every_reader_finds_the_fault_that_python_finds():
    tokenizer = tokmill.AutoTokenizer.from_pretrained("byt5")
    faults = 0
    for text in damaged_texts():
        (field,) = field_of_lines(b'{"text": "%s"}\n' % text, b"text")
        try:
            text.decode()
        except UnicodeDecodeError as error:
            faults += 1
            assert not is_utf8(text)
            assert field is None
            with pytest.raises(ValueError, match=f"at byte {error.start}$"):
                tokenizer.count([text])
        else:
            assert is_utf8(text)
            assert field == text
            assert tokenizer.count([text], add_special_tokens=False) == [len(text)]
    assert 5_000 < faults < 15_000
