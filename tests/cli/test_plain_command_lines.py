"""Whatever the quick reader accepts, cyclopts reads in the same way."""

import random

import pytest

from tokmill import cli
from tokmill.cli.arguments import _names, _type, parameters, read_plain
from tokmill.cli.parser import build_app

VALUES = "a b/ ./c - 7 007 0 1.5 0x10 ٣ None null true [1] {} a=b a,b ~ bpe BPE npy csv help -5 -x --".split()
VALUES += ["", " ", "two words", "--help", "-h", "--version", "--json=false", "--field=a"]


def random_line(command, rng):
    options = [one for one in parameters(command) if one.kind is one.KEYWORD_ONLY]
    required = [one for one in options if one.default is one.empty]
    words = rng.choices(VALUES, k=rng.randint(0, 3))
    for one in required + rng.choices(options, k=rng.randint(0, 3)):
        words.append(rng.choice(_names(one)))
        if (_type(one) is bool) == (rng.random() < 0.05):
            words.append(rng.choice(VALUES if rng.random() < 0.6 else ["7"]))
    return words


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_both_readers_agree(name):
    command, rng = cli.command(name), random.Random(name)
    app = build_app([command])
    accepted = 0
    while accepted < 60:
        words = random_line(command, rng)
        if values := read_plain(command, words):
            assert app.parse_args([name, *words])[1].arguments == values, words
            accepted += 1


@pytest.mark.parametrize(
    "line",
    ["byt5", "byt5 a --field", "byt5 a --json --json", "byt5 --json a", "byt5 a --jso", "byt5 a --help"],
)
def test_other_lines_are_left_to_cyclopts(line):
    assert read_plain(cli.command("count"), line.split()) is None
