"""Compiles every module that imports cython. All other metadata is in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# A checked build is for sanitizers and fuzzers; scripts/sanitize.sh makes one.
CHECKED = os.environ.get("TOKMILL_CHECKED_BUILD") == "1"
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
}
SANITIZER = ["-fsanitize=address"] if CHECKED else []
OPTIMIZE = [] if os.name == "nt" else ["-O1", "-g"] if CHECKED else ["-O3", "-g0"]

extensions = [
    Extension(
        ".".join(path.with_suffix("").parts[1:]), [path.as_posix()], extra_compile_args=OPTIMIZE + SANITIZER
    )
    for path in sorted(Path("src").rglob("*.py"))
    if "\nimport cython\n" in path.read_text(encoding="utf-8")
]
setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/checked" if CHECKED else "build",
        include_path=["src"],
        compiler_directives=DIRECTIVES,
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
