"""A short run of the loaders' fuzzer, in a process of its own so that a crash is reported."""

import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts" / "fuzz_loaders.py"


def test_damaged_folders_work_or_are_refused():
    run = subprocess.run(
        [sys.executable, SCRIPT, "--seed", "0", "--count", "300"], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert "worked" in run.stdout
    assert "refused" in run.stdout
