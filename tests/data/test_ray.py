"""Ray gives the same bytes as a local run, even when a worker is killed.

A new Ray contacts outside addresses, so it is started only in a network namespace that has just loopback.
That needs root, `unshare` (util-linux) and `ip` (iproute2).
"""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from small_corpus import write_corpus

ISOLATED = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def can_isolate():
    try:
        return subprocess.run([*ISOLATED, "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def test_shards_on_ray(tmp_path):
    if not find_spec("ray") or not can_isolate():
        pytest.skip("needs ray, and the right to make a network namespace")
    write_corpus(tmp_path / "corpus")
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "ray_bootstrap_config.yaml").write_text("{}")
    here = Path(__file__).parent
    variables = os.environ | {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "HOME": str(tmp_path / "home"),
        "PYTHONPATH": os.pathsep.join([str(here), *sys.path]),
    }
    command = [*ISOLATED, sys.executable, here / "ray_scenario.py", tmp_path]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
