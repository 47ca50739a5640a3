"""An interpreter for each engine, and fresh processes in it."""

import compileall
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks import cache

REPOSITORY = Path(__file__).parent.parent
# tokenizers 1 cannot share an environment with transformers, which needs tokenizers 0.
REQUIREMENTS = {
    "peers": [
        "transformers==5.27.1",
        "tokenizers==0.23.3",
        "sentencepiece==0.2.3",
        "gigatoken==0.10.0",
        "tokie==0.1.4",
        "datasets",
        "jinja2",
        "matplotlib",
        "protobuf",
    ],
    "tokenizers-1": ["tokenizers==1.0.1", "numpy"],
}


def python(engine: str) -> Path:
    """The interpreter that has the engine, installed on first use. tokmill runs in the current one."""
    if engine == "tokmill":
        return Path(sys.executable)
    name = engine if engine in REQUIREMENTS else "peers"
    folder = cache.ROOT / "environments" / name
    interpreter, receipt = folder / "bin" / "python", folder / "requirements.txt"
    wanted = "\n".join(REQUIREMENTS[name])
    if not receipt.exists() or receipt.read_text() != wanted:
        print(f"preparing {folder}", flush=True)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([interpreter, "-m", "pip", "install", "--quiet", *REQUIREMENTS[name]], check=True)
        receipt.write_text(wanted)
    return interpreter


def compile_own_code() -> None:
    """pip has done this for the peers. Without it, an editable install may compile at every start."""
    for folder in REPOSITORY / "src", REPOSITORY / "benchmarks":
        compileall.compile_dir(folder, quiet=1)


def variables(threads: int) -> dict[str, str]:
    """An environment in which every engine uses that many threads."""
    limits = dict.fromkeys(["TOKMILL_NUM_THREADS", "RAYON_NUM_THREADS"], str(threads))
    return {
        **os.environ,
        **limits,
        "TOKENIZERS_PARALLELISM": "true",
        "TRANSFORMERS_VERBOSITY": "error",
        "RUST_BACKTRACE": "0",
    }


def run(engine: str, module: str, request: Any, threads: int = 2) -> Any:
    """Runs `python -m module REQUEST` in a fresh process, and returns the JSON that it prints last."""
    command = [str(python(engine)), "-m", module, json.dumps(request)]
    done = subprocess.run(command, cwd=REPOSITORY, env=variables(threads), capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{engine} failed on {request}:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])
