#!/usr/bin/env bash
# Builds a copy with AddressSanitizer and bounds checks, and runs the engine's tests and the loader fuzzer on it.
# Needs gcc on Linux, and a Python with the test and lint extras. TOKMILL_TEST_SCALE lengthens the run.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-.venv/bin/python}
copy=$PWD/build/sanitized

TOKMILL_CHECKED_BUILD=1 "$python" setup.py --quiet build --build-base "$copy" --build-lib "$copy/lib"

# Python's own allocator would hide stray reads, and it frees little at exit.
export PYTHONPATH=$copy/lib PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1
export LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)"
# A forked child may wait for ever on a lock of the sanitizer.
"$python" -m pytest -q tests/engine tests/decoding tests/interface -k "not memory and not sweep and not forking" "$@"
"$python" scripts/fuzz_loaders.py --count $((1000 * ${TOKMILL_TEST_SCALE:-1}))
