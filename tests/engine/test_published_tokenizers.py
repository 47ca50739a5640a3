import pytest
from awkward_text import SCALE, awkward_texts
from references import PUBLISHED, References

import tokmill


@pytest.mark.parametrize("name", [*PUBLISHED, "t5", "mt5", "codet5", "generic", "byt5"])
def test_ids_equal_transformers_or_the_documented_reference(name, locate):
    mine = tokmill.AutoTokenizer.from_pretrained(locate(name))
    references = References(locate(name), mine)
    markers = [*mine.all_special_tokens[:6], "＜/s＞", "<0x41>", "-------"]
    # ByT5 warns about a final </s>, and the interface's tests cover it.
    texts = [text + "." for text in awkward_texts(name, 1500 * SCALE, extra=markers)]
    expected = references.transformers(texts)["input_ids"]
    equal = 0
    for text, ids, theirs in zip(texts, mine(texts)["input_ids"], expected, strict=True):
        equal += ids == theirs
        assert ids == theirs or references.explain(text, ids), text
    assert equal > 0.6 * len(texts)
