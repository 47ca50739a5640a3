"""`tokmill show`, its page, and a result in a notebook."""

import io
import pickle
import random
import re
from html.parser import HTMLParser

import pytest
import tokenizers
from rich.cells import cell_len

import tokmill
from tokmill import cli
from tokmill.inspection.labels import visible
from tokmill.inspection.screen import draw
from tokmill.inspection.tracing import trace

HOSTILE = "<script>alert(1)</script>\"'&amp;[bold]\x1b[2J\x9b\u202e"
OWN_TAGS = set("html meta title style main footer div section header b p ol li bdi small".split())


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.tokens, self.ids = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        if data.strip() and self.tags[-1] in ("bdi", "small"):
            (self.tokens if self.tags[-1] == "bdi" else self.ids).append(data)


@pytest.fixture
def show(capsys):
    def show(*arguments, status=0):
        assert cli.run(["show", *map(str, arguments)]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return show


@pytest.fixture
def load(locate):
    return lambda name: tokmill.AutoTokenizer.from_pretrained(locate(name))


def test_each_token_stands_above_its_id(show):
    assert show("byt5", "--text", "a é\n").splitlines() == [
        "byt5",
        "6 tokens",
        "a   ␣  ⟨C3⟩ ⟨A9⟩ ↵  </s>",
        "100 35 198  172  13 1",
    ]


def test_text_comes_from_standard_input(show, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"\xef\xbb\xbfa")))
    assert show("byt5", "--no-special-tokens").split() == ["byt5", "1", "token", "a", "100"]


@pytest.mark.parametrize(
    ("text", "cause"), [("a\udcff", "UTF-8 at byte 1"), ("a" * 100_001, "100,000 bytes")], ids=str.isascii
)
def test_a_bad_text_is_refused(show, text, cause):
    assert cause in show("byt5", "--text", text, status=1)


def test_an_unknown_token_shows_what_it_hides(load):
    panel = trace(load("t5"), "🦙 <unk>")
    kinds = [(label.text, label.kind) for label in panel.steps[0].labels if label.id == 2]
    assert kinds == [("<unk>(🦙)", "unknown"), ("<unk>", "special")]
    assert panel.note.endswith("1 unknown")


def test_no_two_kinds_of_blank_look_alike():
    blanks = " \n\t\r\u00a0\u200b\u3000\u3164\ufe0f␣"
    assert len(set(map(visible, blanks))) == len(blanks)
    assert all(visible(blank).isprintable() and visible(blank) != blank for blank in blanks)


@pytest.mark.parametrize("width", [20, 80, 200])
def test_panels_fit_the_width(load, width):
    text = "世界 🦙 " + "long" * 30
    lines = draw([trace(load(name), text, stages=True) for name in ("t5", "byt5", "generic")], width).plain
    assert max(map(cell_len, lines.splitlines())) <= width
    assert lines.splitlines()[0].count("│") == {20: 0, 80: 1, 200: 2}[width]


@pytest.mark.parametrize("name", ["t5", "generic", "google-bert/bert-base-uncased"])
def test_stages_agree_with_tokenizers(name, load, tmp_path):
    tokenizer = load(name)
    tokenizer.save_pretrained(tmp_path)
    reference = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    draws = random.Random(0)
    for _ in range(20):
        text = "a" + "".join(draws.choices("ab Z1\n.éﬁ世🦙", k=12))
        last = {step.title.split(":")[0]: step.labels for step in trace(tokenizer, text, stages=True).steps}
        normalized = reference.normalizer.normalize_str(text) if reference.normalizer else text
        words = [word for word, _ in reference.pre_tokenizer.pre_tokenize_str(normalized)]
        assert [label.text for label in last.get("normalizer", last["text"])] == [visible(normalized)]
        assert [label.text for label in last["pre-tokenizer"]] == list(map(visible, words))
        assert [label.id for label in last["model"]] == reference.encode(text, add_special_tokens=False).ids


def test_stages_show_when_each_added_token_is_found(load):
    tokenizer = load("t5")
    tokenizer.add_tokens(["fin"])
    steps = {step.title: step.labels for step in trace(tokenizer, "aﬁn</s>", stages=True).steps}
    assert [label.text for label in steps["added tokens"]] == ["aﬁn", "</s>"]
    assert [label.text for label in steps["added tokens, after normalizing"]] == ["a", "fin", "</s>"]


def test_markup_and_escapes_stay_text(show, load, tmp_path, monkeypatch):
    tokenizer, folder = load("generic"), tmp_path / "<i>"
    tokenizer.add_tokens([HOSTILE])
    tokenizer.save_pretrained(folder)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("COLUMNS", "200")
    printed = show(folder, "--text", HOSTILE, "--stages")
    uncoloured = re.sub(r"\x1b\[[0-9;]*m", "", printed)
    assert uncoloured != printed
    assert visible(HOSTILE) in uncoloured
    assert uncoloured.replace("\n", "").isprintable()

    show(folder, "byt5", "--text", HOSTILE, "--stages", "--html", tmp_path / "page.html")
    for html in (tmp_path / "page.html").read_text(encoding="utf-8"), tokenizer(HOSTILE)._repr_html_():
        assert set(Page(html).tags) <= OWN_TAGS
        assert visible(HOSTILE) in Page(html).tokens


def test_a_page_is_replaced_only_on_request(show, tmp_path):
    path = tmp_path / "page.html"
    path.write_text("mine")
    assert "--overwrite" in show("byt5", "--text", "a", "--html", path, status=1)
    assert path.read_text() == "mine"
    show("byt5", "--text", "a", "--html", path, "--overwrite")
    assert Page(path.read_text(encoding="utf-8")).ids == ["100", "1"]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("options", [{}, {"return_tensors": "np"}, {"return_tensors": "pt"}])
def test_a_result_draws_itself(load, options):
    if options.get("return_tensors") == "pt":
        pytest.importorskip("torch")
    result = load("byt5")(["a", ""], padding=True, **options)
    for drawn in result, pickle.loads(pickle.dumps(result)):
        page = Page(drawn._repr_html_())
        assert (page.tokens, page.ids) == (["a", "</s>", "</s>", "<pad>"], ["100", "1", "1", "0"])


def test_a_large_batch_is_drawn_in_part(load):
    html = load("byt5")(["a" * 999] * 50)._repr_html_()
    assert len(Page(html).ids) == 8 * 256
    assert "50 rows, the first 8 shown" in html
    assert "1,000 tokens, the first 256 shown" in html


def test_a_result_whose_alignment_is_missing_or_stale_is_not_drawn(load):
    tokenizer = load("byt5")
    assert tokenizer.pad({"input_ids": [[5], [6, 7]]})._repr_html_() is None
    changed = tokenizer("ab")
    changed["input_ids"][0] = 2
    assert changed._repr_html_() is None
    assert tokenizer([])._repr_html_() is None
    assert "0 tokens" in tokenizer("", add_special_tokens=False)._repr_html_()
