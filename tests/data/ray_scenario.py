"""Starts Ray and writes shards on it. test_ray.py runs this, in a network namespace with only loopback."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from small_corpus import contents, json_lines, make_texts

from tokmill import AutoTokenizer, DataError, write_shards
from tokmill.data import units


class DiesOnce:
    """A tokenizer that kills the first worker to use it."""

    def __init__(self, tokenizer, fuse):
        self.tokenizer, self.fuse = tokenizer, fuse
        for name in ("pipeline", "digest", "name_or_path", "eos_token_id"):
            setattr(self, name, getattr(tokenizer, name))

    def encode_flat(self, texts, **options):
        try:
            self.fuse.unlink()
        except FileNotFoundError:
            return self.tokenizer.encode_flat(texts, **options)
        return os.kill(os.getpid(), signal.SIGKILL)


def main(folder):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    with socket.socket() as deaf, pytest.raises(ConnectionError, match="no Ray cluster answers"):
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        write_shards(AutoTokenizer.from_pretrained("byt5"), folder / "corpus", folder / "none", ray=address)
    import ray

    ray.init(
        address="local",
        include_dashboard=False,
        _node_ip_address="127.0.0.1",
        num_gpus=0,
        resources={"TPU": 0},
    )
    try:
        check(folder, ray.get_runtime_context().gcs_address)
    finally:
        ray.shutdown()


def check(folder, address):
    tokenizer, corpus = AutoTokenizer.from_pretrained("byt5"), folder / "corpus"
    command = [sys.executable, "-m", "tokmill", "shard", "byt5", corpus, "--shard-size", "3k", "-o"]
    subprocess.run([*command, folder / "command-here"], check=True)
    subprocess.run([*command, folder / "command-ray", "--ray", address], check=True)
    assert contents(folder / "command-ray") == contents(folder / "command-here")

    units.UNIT_BYTES, units.FILE_COST = 2000, 100
    for name, options in {"megatron": {}, "parquet": {"pack": 100}}.items():
        options |= {"format": name, "shard_size": 3000}
        fuse = folder / "fuse"
        fuse.touch()
        write_shards(tokenizer, corpus, folder / f"{name}-here", **options)
        write_shards(DiesOnce(tokenizer, fuse), corpus, folder / f"{name}-ray", ray=address, **options)
        assert not fuse.exists()
        assert contents(folder / f"{name}-ray") == contents(folder / f"{name}-here")

    bad = folder / "bad.jsonl"
    bad.write_bytes(json_lines(make_texts(100)) + b"oops\n" + json_lines(make_texts(100)))
    with pytest.raises(DataError, match=r"bad\.jsonl, line 101"):
        write_shards(tokenizer, bad, folder / "resumed", ray=address, shard_size=3000)
    write_shards(tokenizer, bad, folder / "resumed", ray=address, shard_size=3000, skip_bad_rows=True)
    write_shards(tokenizer, bad, folder / "whole", shard_size=3000, skip_bad_rows=True)
    assert contents(folder / "resumed") == contents(folder / "whole")


if __name__ == "__main__":
    # Imported by name, so that workers can unpickle the class.
    import ray_scenario

    ray_scenario.main(Path(sys.argv[1]))
