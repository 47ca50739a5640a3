"""Uses an installed tokmill, with no network and no other tokenizer library.

check_packages.sh and cibuildwheel run it. Type checkers read it too, for the `assert_type` calls.
"""

import json
import pkgutil
import subprocess
import sysconfig
import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import assert_type

import tokmill
from tokmill.cli import COMMANDS

TEXT = "Grüße from the mill, 世界!"


def command(*arguments: str) -> str:
    program = Path(sysconfig.get_path("scripts"), "tokmill")
    return subprocess.run([program, *arguments], check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def check_installation() -> None:
    package = Path(tokmill.__file__).parent
    assert package.parent.samefile(sysconfig.get_path("platlib")), f"{package} is not an installed copy"
    assert (package / "py.typed").exists()
    for other in ("transformers", "tokenizers", "sentencepiece", "Cython"):
        assert find_spec(other) is None, f"{other} is installed, and could hide a missing dependency"
    # Without Cython, a module that was left uncompiled fails here.
    for module in pkgutil.walk_packages([str(package / "engine")], "tokmill.engine."):
        import_module(module.name)


def check_library(folder: str) -> None:
    byt5 = assert_type(tokmill.AutoTokenizer.from_pretrained("byt5"), tokmill.Tokenizer)
    assert byt5.encode("Hi") == [75, 108, 1]
    assert assert_type(byt5.batch_decode([[75, 108]]), list[str]) == ["Hi"]
    assert assert_type(byt5.count("Hi"), int) == 3
    batch = assert_type(byt5(["Hi", "!"], padding=True, return_tensors="np"), tokmill.BatchEncoding)
    assert batch["input_ids"].tolist() == [[75, 108, 1], [36, 1, 0]]

    tokmill.train([TEXT] * 20, model="bpe", vocab_size=275).save_pretrained(folder)
    trained = tokmill.AutoTokenizer.from_pretrained(folder)
    assert trained.decode(trained.encode(TEXT), skip_special_tokens=True) == TEXT
    # Enough text for every thread.
    assert trained.count([TEXT] * 100_000) == [len(trained.encode(TEXT))] * 100_000


def check_commands(folder: str) -> None:
    assert command("--version").strip() == f"tokmill {tokmill.__version__}"
    for name in COMMANDS:
        assert f"tokmill {name} " in command(name, "--help").partition("example")[2], f"{name} has no example"
    assert json.loads(command("encode", "byt5", "Hi")) == [75, 108, 1]
    corpus = Path(folder, "corpus.txt")
    corpus.write_text("Hi", encoding="utf-8")
    assert json.loads(command("count", "byt5", str(corpus), "--json"))["tokens"] == 3
    assert "108" in command("show", "byt5", "--text", "Hi", "--stages")
    assert json.loads(command("check", folder, "--json"))["faults"] == 0


if __name__ == "__main__":
    check_installation()
    with tempfile.TemporaryDirectory() as scratch:
        check_library(scratch)
        check_commands(scratch)
