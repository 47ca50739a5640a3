import runpy
from pathlib import Path

from tokmill.engine import unicode

SCRIPT = Path(__file__).parents[2] / "scripts" / "make_unicode_tables.py"


def test_the_tables_are_what_a_sweep_of_tokenizers_gives():
    script = runpy.run_path(str(SCRIPT))
    swept, stored = script["lines"](), script["TARGET"].read_text().splitlines(keepends=True)
    assert [line[:30] for line, other in zip(swept, stored, strict=True) if line != other] == []


def test_each_kind_of_table_is_read():
    assert sum(last - first + 1 for first, last in unicode.ranges("space")) == 25
    assert unicode.ranges("Lu")[0] == (ord("A"), ord("Z"))
    assert unicode.mapping("lowercase")[ord("İ")] == "i\u0307"
    assert unicode.mapping("nfkd")[ord("½")] == "1\u20442"
    assert ord("한") not in unicode.mapping("nfd")
    assert unicode.combining_classes()[0x301] == 230
    assert unicode.compositions()[ord("e"), 0x301] == ord("é")
    assert (0x11935, 0x11930) not in unicode.compositions()  # newer than Unicode 9

    def script(character):
        return [number for first, last, number in unicode.scripts() if first <= ord(character) <= last]

    assert script("中") == script("か") == script("ー") != script("a") != script(" ") == []
