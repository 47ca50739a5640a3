"""Span corruption and the other objectives: exact lengths, the right sentinels, and nothing lost."""

import argparse
import functools
import inspect
import pickle
from collections import Counter
from pydoc_data.topics import topics

import numpy as np
import pytest
import reference_folders
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tokmill import (
    AutoTokenizer,
    FillInTheMiddle,
    Mixture,
    Shards,
    SpanCorruption,
    WordSpanCorruption,
    write_shards,
)

T5 = "google-t5/t5-small"
CODE = inspect.getsource(argparse)
PROSE = " ".join(" ".join(topics[name] for name in ("objects", "execmodel", "exceptions")).split())
PRE, SUF, MID = MARKERS = (50257, 50258, 50259)
load = functools.cache(AutoTokenizer.from_pretrained)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return reference_folders.write_all(tmp_path_factory.mktemp("folders"))


@pytest.fixture
def codet5(folders):
    return load(folders["codet5"])


def random_rows(count, length):
    """Ids from 1 up, so with end ids among them, as in packed rows."""
    return np.random.default_rng(0).integers(1, 100, (count, length))


def rows_of(tokenizer, text, length, count):
    return np.array(tokenizer.encode(text, add_special_tokens=False)[: count * length]).reshape(count, length)


def refilled(objective, batch):
    return [objective.fill(*pair).tolist() for pair in zip(batch["input_ids"], batch["labels"], strict=True)]


@pytest.mark.parametrize(
    ("model", "input_length", "options", "lengths"),
    [
        (T5, 512, {}, (568, 114, 28)),
        (T5, 1024, {}, (1137, 229, 57)),
        (T5, 2048, {"sentinels": range(1000, 1200)}, (2274, 456, 114)),
        ("byt5", 1024, {}, (1193, 189, 9)),
        (T5, 512, {"mean_span": 8}, (588, 100, 11)),
        (T5, 512, {"mean_span": 64}, (600, 92, 1)),
        (T5, 512, {"noise_density": 0.5, "sentinels": range(1000, 1200)}, (766, 512, 128)),
        (T5, 512, {"noise_density": 0.5, "mean_span": 8}, (908, 512, 57)),
        (T5, 512, {"noise_density": 0.5, "mean_span": 64}, (1006, 512, 8)),
        (T5, 512, {"noise_density": 0}, (511, 1, 0)),
    ],
)
def test_the_lengths_of_t5(model, input_length, options, lengths):
    objective = SpanCorruption(load(model), input_length, **options)
    assert (objective.raw_length, objective.target_length, objective.spans) == lengths
    rows = random_rows(8, objective.raw_length)
    batch = objective(rows)
    assert (batch["input_ids"].shape, batch["labels"].shape) == ((8, input_length), (8, lengths[1]))
    assert refilled(objective, batch) == rows.tolist()


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.integers(3, 700), st.sampled_from([0.5]) | st.floats(0.001, 0.7), st.floats(1, 30), st.integers())
def test_inputs_and_targets_rebuild_the_row(input_length, density, mean_span, seed):
    assume(density / mean_span < (1 - density) / 2)
    options = {"noise_density": density, "mean_span": mean_span, "sentinels": range(1000, 1400)}
    objective = SpanCorruption(load(T5), input_length, seed, **options)
    row = np.arange(2000, 2000 + objective.raw_length)
    batch = objective([row])
    inputs, labels = batch["input_ids"][0], batch["labels"][0]
    assert len(inputs) == input_length and inputs[-1] == labels[-1] == 1
    # Kept text comes first and noise last; no part is empty, and no sentinel closes the labels.
    for side, starts_hidden in ((inputs[:-1], False), (labels[:-1], True)):
        places = np.flatnonzero(side < 2000)
        assert side[places].tolist() == list(range(1000, 1000 + objective.spans))
        assert (np.diff(places) > 1).all()
        assert (side[0] < 2000, side[-1] < 2000) == (starts_hidden, not starts_hidden)
    assert objective.fill(inputs, labels).tolist() == row.tolist()


def test_every_mask_is_equally_likely():
    objective = SpanCorruption(load(T5), 10, noise_density=0.4, mean_span=1.5)
    assert (objective.raw_length, objective.spans) == (10, 3)
    masks = Counter(map(bytes, objective(np.tile(np.arange(10, 20), (30_000, 1)))["input_ids"]))
    # Six kept ids split in three in 10 ways, and four hidden ones in 3.
    assert len(masks) == 30 and all(880 < count < 1120 for count in masks.values())


def test_each_family_gets_its_sentinels(codet5, folders):
    def first_two(tokenizer):
        objective = SpanCorruption(tokenizer)
        inputs = objective(np.full((1, objective.raw_length), 50))["input_ids"][0]
        return inputs[inputs != 50][:2].tolist()

    mt5 = load(folders["mt5"])
    assert first_two(load(T5)) == [32099, 32098]
    assert first_two(load("byt5")) == [258, 257] and load("byt5").sentinel_ids[0] == 259
    assert first_two(mt5) == [mt5.get_vocab()[f"▁<extra_id_{number}>"] for number in (0, 1)]
    assert first_two(codet5) == [codet5.get_vocab()[f"<extra_id_{number}>"] for number in (0, 1)]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SpanCorruption(load(T5), 2048), "114 spans, but there are only 100 sentinels"),
        (lambda: SpanCorruption(load("openai-community/gpt2")), "no <extra_id_N> tokens"),
        (lambda: SpanCorruption(load(T5), noise_density=1), "noise_density"),
        (lambda: SpanCorruption(load(T5), 50, noise_density=0.9, mean_span=2), "too few ids are kept"),
        (lambda: SpanCorruption(load(T5), sentinels=[5] * 50), "different ids"),
        (lambda: SpanCorruption(load(T5))(random_rows(2, 512)), "512 ids, but raw_length is 568"),
        (lambda: SpanCorruption(load(T5))([[5] * 568, [5] * 567]), "567 ids, but raw_length is 568"),
        (lambda: SpanCorruption(load(T5))([5] * 568), "rows of ids"),
        (
            lambda: WordSpanCorruption(load(T5), sentinels=[9])(rows_of(load(T5), PROSE, 500, 1)),
            "only 1 sentinels",
        ),
        (lambda: FillInTheMiddle(load(T5)), "<fim_prefix>"),
        (lambda: Mixture([SpanCorruption(load(T5))], [0]), "weight"),
        (
            lambda: Mixture([SpanCorruption(load(T5)), FillInTheMiddle(load(T5), sentinels=MARKERS)]),
            "one model",
        ),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_generated_answer_is_filled_in():
    t5 = load(T5)
    objective = SpanCorruption(t5)
    inputs = t5.encode("The <extra_id_0> walks in <extra_id_1> park")
    answer = [0, *t5.encode("<extra_id_0> cute dog <extra_id_1> the <extra_id_2> more"), 0, 0]
    assert t5.decode(objective.fill(inputs, answer)) == "The cute dog walks in the park"
    assert t5.decode(objective.fill(inputs, answer[:4])).startswith("The cute dog walks in<extra_id_1>")
    with pytest.raises(ValueError, match="out of order"):
        objective.fill(inputs, t5.encode("<extra_id_1> the <extra_id_0> dog"))


def test_a_byt5_sentinel_that_collides_with_the_text():
    byt5 = load("byt5")
    safe, risky = SpanCorruption(byt5, 1024), SpanCorruption(byt5, 2048)
    text = "Grüße 日本 🙂 \U00100000 " * 400
    rows = rows_of(byt5, text, safe.raw_length, 4)
    assert refilled(safe, safe(rows)) == rows.tolist()
    with pytest.raises(ValueError, match="collides with the text"):
        refilled(risky, risky(rows_of(byt5, text, risky.raw_length, 1)))
    # One such byte is enough, wherever it falls.
    rows = np.full((risky.raw_length // 5, risky.raw_length), 100)
    rows[np.arange(len(rows)), np.arange(len(rows)) * 5] = 3 + 0xF0
    for pair in zip(*risky(rows).values(), strict=True):
        with pytest.raises(ValueError, match="sentinel 243 is also the byte 0xf0"):
            risky.fill(*pair)
    rows = rows_of(byt5, "Grüße " * 1000, risky.raw_length, 2)
    assert refilled(risky, risky(rows)) == rows.tolist()


def test_masks_follow_the_seed_and_change_with_each_call():
    rows = random_rows(4, 568)
    first, same, other = (SpanCorruption(load(T5), seed=seed) for seed in (1, 1, 2))
    calls = [first(rows)["labels"].tolist() for _ in range(2)]
    assert calls == [same(rows.astype(np.uint16))["labels"].tolist(), same(rows.tolist())["labels"].tolist()]
    assert calls[0] != calls[1] and calls[0] != other(rows)["labels"].tolist()
    assert pickle.loads(pickle.dumps(first))(rows)["labels"].tolist() == first(rows)["labels"].tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"num_workers": 0},
        {"num_workers": 2},
        {"num_workers": 2, "persistent_workers": True},
        {"num_workers": 1, "multiprocessing_context": "spawn"},
    ],
)
def test_masks_differ_between_epochs_and_workers(options):
    torch = pytest.importorskip("torch")
    same_rows = [{"input_ids": np.arange(10, 578)}] * 4

    def two_epochs(objective):
        loader = torch.utils.data.DataLoader(same_rows, collate_fn=objective, **options)
        return [tuple(batch["labels"][0].tolist()) for _ in range(2) for batch in loader]

    first, same = SpanCorruption(load(T5)), SpanCorruption(load(T5))
    masks = two_epochs(first)
    assert len(set(masks)) == 8
    # Starting a process afresh takes seconds.
    assert "multiprocessing_context" in options or masks == two_epochs(same)


def test_t5_small_knows_these_batches():
    torch = pytest.importorskip("torch")
    import transformers

    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(T5)
    objective = SpanCorruption(load(T5), 128)
    batch = objective(torch.tensor(rows_of(load(T5), PROSE, objective.raw_length, 12)))
    with torch.no_grad():
        logits = model(**batch).logits
    losses = torch.nn.functional.cross_entropy(logits.transpose(1, 2), batch["labels"], reduction="none")
    assert losses.mean() < 4 and losses[batch["labels"] >= 32000].mean() < 1


def test_a_trainer_takes_shards_and_the_collator(tmp_path):
    pytest.importorskip("accelerate")
    import transformers

    (tmp_path / "prose.txt").write_text(PROSE, encoding="utf-8")
    write_shards(load("byt5"), tmp_path / "prose.txt", tmp_path / "shards")
    objective = SpanCorruption(load("byt5"), 64, mean_span=5)
    config = transformers.T5Config(
        vocab_size=384, d_model=32, d_kv=8, d_ff=64, num_layers=1, num_heads=2, decoder_start_token_id=0
    )
    trainer = transformers.Trainer(
        transformers.T5ForConditionalGeneration(config),
        transformers.TrainingArguments(
            tmp_path, max_steps=20, learning_rate=0.01, logging_steps=10, use_cpu=True
        ),
        train_dataset=Shards(tmp_path / "shards", objective.raw_length),
        data_collator=objective,
    )
    trainer.train()
    assert trainer.state.log_history[1]["loss"] < trainer.state.log_history[0]["loss"]


def test_word_spans_hide_one_to_five_whole_words(codet5):
    objective = WordSpanCorruption(codet5)
    rows = rows_of(codet5, CODE, objective.raw_length, 40)
    batch = objective(rows)
    assert refilled(objective, batch) == rows.tolist()
    assert batch["input_ids"].shape[1] <= 512 and batch["labels"].shape[1] <= 256
    assert (batch["attention_mask"] == (batch["input_ids"] != codet5.pad_token_id)).all()
    sizes = Counter()
    for row, inputs, labels in zip(rows, batch["input_ids"], batch["labels"], strict=True):
        assert inputs[0] == labels[0] == codet5.bos_token_id
        shown, hidden = (
            [
                codet5.decode(part[1:])
                for part in np.split(side, np.flatnonzero(np.isin(side, objective.sentinels)))
            ]
            for side in (inputs[inputs != 0][:-1], labels[labels >= 0][:-1])
        )
        words = [word for part in shown + hidden for word in part.split()]
        assert sorted(words) == sorted(codet5.decode(row).split())
        sizes.update(len(span.split()) for span in hidden[1:] if span.strip())
    assert sorted(sizes) == [1, 2, 3, 4, 5]
    share = sum(size * count for size, count in sizes.items()) / len(codet5.decode(rows.ravel()).split())
    assert 0.14 < share < 0.16


def test_word_spans_on_short_rows_and_with_short_targets():
    objective = WordSpanCorruption(load(T5), target_length=12)
    rows = [[], [100], [100, 1, 100], *rows_of(load(T5), PROSE, 200, 12).tolist()]
    batch = objective(rows)
    assert batch["labels"].shape[1] == 12 and refilled(objective, batch) == rows


def test_fill_in_the_middle_cuts_at_characters():
    gpt2 = load("openai-community/gpt2")
    text, cuts = "return 日本", set()
    for spm_rate in (0, 1):
        objective = FillInTheMiddle(gpt2, rate=1, spm_rate=spm_rate, sentinels=MARKERS)
        batch = objective([text] * 500)
        assert (batch["labels"] == np.where(batch["attention_mask"], batch["input_ids"], -100)).all()
        for labels in batch["labels"]:
            ids = labels[labels >= 0].tolist()
            suffix, middle = ids.index(SUF), ids.index(MID)
            assert (ids[0], ids[-1]) == (PRE, 50256) and (suffix == 1 or not spm_rate)
            parts = [
                gpt2.decode(part) for part in (ids[1:suffix], ids[middle + 1 : -1], ids[suffix + 1 : middle])
            ]
            assert (
                "".join(parts) == text == gpt2.decode(objective.fill(ids[: middle + 1], ids[middle + 1 : -1]))
            )
            cuts.add((len(parts[0]), len(parts[1])))
    assert len(cuts) == 10 * 11 // 2


@pytest.mark.parametrize("model", ["openai-community/gpt2", T5, "byt5"])
def test_fill_in_the_middle_keeps_the_documents_of_a_packed_row(model):
    tokenizer = load(model)
    document = [*tokenizer.encode("日本 mills grind words", add_special_tokens=False), tokenizer.eos_token_id]
    row = (document * 200)[1:-2]
    objective = FillInTheMiddle(tokenizer, sentinels=MARKERS)
    ids = objective([row])["input_ids"][0]
    assert 75 < np.count_nonzero(ids == MID) < 125
    assert tokenizer.decode(objective.fill(ids)) == tokenizer.decode(row)
    assert FillInTheMiddle(tokenizer, len(row), sentinels=MARKERS)([row])["labels"].shape == (1, len(row))


def test_fill_in_the_middle_finds_its_tokens():
    tokenizer = AutoTokenizer.from_pretrained("byt5")
    tokenizer.add_tokens(["<fim_prefix>", "<fim_middle>", "<fim_suffix>"], special_tokens=True)
    assert FillInTheMiddle(tokenizer).sentinels == [384, 386, 385]


def test_a_mixture_draws_by_weight():
    short, long = SpanCorruption(load(T5), 64), SpanCorruption(load(T5), 64, noise_density=0.5, mean_span=8)
    mixture = Mixture([short, long], [3, 1])
    rows = np.tile(np.arange(10, 10 + long.raw_length), (1000, 1))
    batch = mixture(rows)
    lengths = Counter((batch["labels"] >= 0).sum(axis=1).tolist())
    assert mixture.raw_length == long.raw_length and lengths.keys() == {
        short.target_length,
        long.target_length,
    }
    assert 700 < lengths[short.target_length] < 800
    stretches = refilled(long, batch)
    assert all(ids == list(range(ids[0], ids[0] + len(ids))) for ids in stretches)
    assert len({ids[0] for ids in stretches}) == long.raw_length - short.raw_length + 1
    assert Mixture([short, long], [3, 1])(rows)["labels"].tolist() == batch["labels"].tolist()
