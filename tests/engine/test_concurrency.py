"""One tokenizer under threads, forks and signals."""

import os
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from awkward_text import awkward_texts

import tokmill
from tokmill.engine.threads import thread_count

OPTIONS = [
    {},
    {"add_special_tokens": False},
    {"truncation": True, "max_length": 9},
    {"padding": True, "padding_side": "left"},
    {"return_offsets_mapping": True},
    {"split_special_tokens": True},
    {"max_length": 12, "truncation": True, "stride": 2, "return_overflowing_tokens": True},
    {"padding": "max_length", "max_length": 16, "truncation": True, "return_special_tokens_mask": True},
]


def exit_code_of_fork(check):
    if (pid := os.fork()) == 0:
        signal.alarm(60)
        try:
            os._exit(0 if check() else 1)
        finally:
            os._exit(2)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("name", ["t5", "codet5"])
def test_eight_threads_while_forking_pickling_and_adding_tokens(name, locate, monkeypatch):
    monkeypatch.setenv("TOKMILL_NUM_THREADS", "3")
    shared, alone = (tokmill.AutoTokenizer.from_pretrained(locate(name)) for _ in range(2))
    texts = awkward_texts(0, 3000, extra=["</s>", "<extra_id_1>"])
    expected = [alone(texts, verbose=False, **options) for options in OPTIONS]

    def call_repeatedly(index):
        return all(shared(texts, verbose=False, **OPTIONS[index]) == expected[index] for _ in range(6))

    with ThreadPoolExecutor(8) as pool:
        outcomes = pool.map(call_repeatedly, range(8))
        for round in range(5):
            assert (
                exit_code_of_fork(
                    lambda: shared.add_tokens("<child>") and shared(texts, verbose=False) == expected[0]
                )
                == 0
            )
            assert pickle.loads(pickle.dumps(shared))(texts, verbose=False) == expected[0]
            assert shared.add_tokens(f"<new {round}>") == 1
        assert all(outcomes)


def test_threads_that_add_tokens_lose_none():
    tokenizer = tokmill.AutoTokenizer.from_pretrained("byt5")
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(tokenizer.add_tokens, [f"<{number}>" for number in range(200)])) == 200
    assert len(tokenizer) == 384 + 200


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
@pytest.mark.parametrize(
    "texts", ["['some words here ' * 500] * 20_000_000", "['中文字' * 3_000_000] * 10_000"]
)
def test_ctrl_c_stops_a_batch_that_would_take_minutes(texts, locate):
    program = f"""
import signal, tokmill
# A shell makes its background jobs ignore the signal.
signal.signal(signal.SIGINT, signal.default_int_handler)
tokenizer, texts = tokmill.AutoTokenizer.from_pretrained({locate("codet5")!r}), {texts}
print(flush=True)
try:
    tokenizer.count(texts)
except KeyboardInterrupt:
    print(tokenizer.count(""))
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True) as child:
        child.stdout.readline()
        time.sleep(0.3)
        child.send_signal(signal.SIGINT)
        try:
            assert child.communicate(timeout=30)[0] == "2\n"
        finally:
            child.kill()


@pytest.mark.skipif(os.name == "nt", reason="sets a timer's signal")
@pytest.mark.parametrize(("name", "part"), [("openai-community/gpt2", "a"), ("t5", "-"), ("t5", "<pad>")])
def test_signals_are_heeded_within_one_text_that_has_no_cuts(name, part, locate):
    tokenizer, calls = tokmill.AutoTokenizer.from_pretrained(locate(name)), []
    text = f"{part}{part[0]}" * 4_000_000
    tokenizer.count(part)
    earlier = signal.signal(signal.SIGVTALRM, lambda *_: calls.append(time.process_time()))
    start = time.process_time()
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.001, 0.001)
    try:
        tokenizer.count(text)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)
    moments = [start, *calls, time.process_time()]
    assert max(later - before for before, later in pairwise(moments)) < (moments[-1] - start) / 2


def test_a_bad_text_on_any_thread_is_named(locate, monkeypatch):
    monkeypatch.setenv("TOKMILL_NUM_THREADS", "4")
    tokenizer = tokmill.AutoTokenizer.from_pretrained(locate("t5"))
    for place in range(0, 400, 37):
        texts = ["word " * 1000] * 400
        texts[place] = "ab\ud800"
        with pytest.raises(ValueError, match=rf"text {place} has the lone surrogate U\+D800 at position 2"):
            tokenizer.encode_flat(texts)


def test_thread_count_follows_the_environment(monkeypatch):
    monkeypatch.delenv("TOKMILL_NUM_THREADS", raising=False)
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    assert thread_count() == 1
    monkeypatch.setenv("TOKMILL_NUM_THREADS", "5")
    assert thread_count() == 5
    monkeypatch.setenv("TOKMILL_NUM_THREADS", "many")
    with pytest.raises(ValueError, match="TOKMILL_NUM_THREADS"):
        thread_count()
