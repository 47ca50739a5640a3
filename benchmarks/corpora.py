"""Real text from Debian 12's packages, as JSON Lines of shuffled documents of about 4,000 characters."""

import gzip
import html
import json
import pickle
import random
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.cache import cached

DOCUMENT_LENGTH = 4000


class Source(NamedTuple):
    package: str
    files: str
    # Translations are full of untranslated lines, which this drops.
    translated: bool = False


MANUAL_PAGES = "**/man[0-9]/*.gz"
SOURCES = {
    "prose": [Source("linux-doc-6.1", "**/Documentation/**/*.rst.gz"), Source("dict-gcide", "**/*.dict.dz")],
    "code": [Source("golang-1.19-src", "**/*.go")],
    "world": [Source("debian-handbook", "**/html/*/*.html", True), Source("manpages-ja", MANUAL_PAGES, True)],
    # Other prose, code and languages, for confirming a gain. Do not profile or tune on it.
    "held-back": [
        Source("postgresql-doc-15", "**/*.html"),
        Source("libstdc++-12-dev", "**/include/**/*.h"),
        Source("manpages-zh", MANUAL_PAGES, True),
        Source("manpages-uk", MANUAL_PAGES, True),
    ],
    # What the stand-in vocabularies learn from, so that they too have never seen the timed text.
    "training": [
        Source("python3.11-doc", "**/*.rst.txt"),
        Source("libpython3.11-stdlib", "**/*.py"),
        Source("perl-doc", "**/*.pod"),
        *(
            Source(f"libreoffice-help-{language}", "**/text/**/*.html", True)
            for language in ("ja", "zh-cn", "zh-tw", "ko", "ru", "el", "de", "fr", "es", "pt-br", "cs", "vi")
        ),
    ],
}


def path(name: str) -> Path:
    """The corpus's file, built on first use. That needs `apt-get update` to have run once."""
    return cached(f"corpora/{name}.jsonl", lambda target: _build(SOURCES[name], target))


def documents(name: str, megabytes: float = float("inf")) -> list[str]:
    """The corpus's first documents, up to the one that reaches that much UTF-8."""
    if megabytes < float("inf"):
        return read(path(name), megabytes)
    # Every run on a whole corpus starts here, and a pickle loads several times faster than JSON Lines.
    whole = cached(
        f"corpora/{name}.pickle", lambda file: file.write_bytes(pickle.dumps(read(path(name), megabytes)))
    )
    with whole.open("rb") as file:
        return pickle.load(file)


def read(file: Path, megabytes: float) -> list[str]:
    texts, size = [], 0
    with file.open("rb") as lines:
        for line in lines:
            texts.append(json.loads(line)["text"])
            size += len(texts[-1].encode())
            if size >= megabytes * 1e6:
                break
    return texts


def _build(sources: list[Source], target: Path) -> None:
    texts = list(dict.fromkeys(text for source in sources for text in _documents_of(source)))
    random.Random(0).shuffle(texts)
    with target.open("w", encoding="utf-8") as lines:
        for text in texts:
            print(json.dumps({"text": text}, ensure_ascii=False), file=lines)


def _documents_of(source: Source) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        fetch = subprocess.run(
            ["apt-get", "download", source.package], cwd=folder, capture_output=True, text=True
        )
        if fetch.returncode:
            raise SystemExit(f"cannot download {source.package}; run `apt-get update` first\n{fetch.stderr}")
        (archive,) = Path(folder).glob("*.deb")
        subprocess.run(["dpkg", "--extract", archive, folder], check=True)
        for file in sorted(Path(folder).glob(source.files)):
            if file.is_file() and not file.is_symlink():
                lines = _text_of(file).splitlines(keepends=True)
                yield from _gathered(list(filter(_is_translated, lines)) if source.translated else lines)


def _text_of(file: Path) -> str:
    content = gzip.decompress(file.read_bytes()) if file.suffix in (".gz", ".dz") else file.read_bytes()
    text = content.decode(errors="ignore")
    return html.unescape(re.sub("<[^>]*>", "", text)) if file.suffix == ".html" else text


def _is_translated(line: str) -> bool:
    return len(line.encode()) >= 1.02 * len(line)


def _gathered(lines: list[str]) -> Iterator[str]:
    document = ""
    for line in lines:
        document += line
        if len(document) >= DOCUMENT_LENGTH:
            yield document
            document = ""
    if document:
        yield document
