#!/usr/bin/env bash
# Builds the sdist, builds a wheel from it for each Python given, and uses that wheel as a stranger would:
# outside the checkout, in a new environment that has no other tokenizer library.
#
#     scripts/check_packages.sh python3.11 python3.12 python3.13
#
# The packages are left in dist/.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH
[ $# -gt 0 ] || set -- python3

"$1" -m venv "$scratch/tools"
tools=$scratch/tools/bin
"$tools/pip" install --quiet build mypy
"$tools/python" -m build --quiet --sdist --outdir "$scratch/sdist" "$checkout"
mkdir -p "$checkout/dist"
cp "$scratch"/sdist/*.tar.gz "$checkout/dist/"

for python in "$@"; do
    place=$(mktemp -d "$scratch/user.XXXXXX")
    "$python" -m venv "$place/env"
    (
        cd "$place"
        env/bin/pip wheel --quiet --no-deps --wheel-dir wheel "$scratch"/sdist/*.tar.gz
        cp wheel/*.whl "$checkout/dist/"
        env/bin/pip install --quiet wheel/*.whl
        cp "$checkout/scripts/use_installed.py" .
        env/bin/python use_installed.py
        "$tools/mypy" --strict --python-executable env/bin/python use_installed.py
        echo "ok: $(basename wheel/*.whl)"
    )
done
