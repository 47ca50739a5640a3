"""Each workflow runs once with tokmill and once with transformers' tokenizer, and must give the same."""

import functools

import pytest

torch = pytest.importorskip("torch")

import transformers  # noqa: E402

import tokmill  # noqa: E402

T5 = "google-t5/t5-small"
BERT = "google-bert/bert-base-uncased"
ROBERTA = "FacebookAI/roberta-base"
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXTS = [
    "Wolfgang lives in Berlin, and flies to Paris / London.",
    "Unbelievable!",
    "Tokenization of déjà-vu costs $3.50 in Reykjavik, or so they say in the old harbour.",
    "A short one.",
]
SUMMARIES = ["He travels.", "Wow", "It is cheap in Iceland.", "Short."]
TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


def comparable(value):
    if hasattr(value, "keys"):
        return {key: comparable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [comparable(item) for item in value]
    return (str(value.dtype), value.tolist()) if hasattr(value, "dtype") else value


def same_with_both(name, workflow, bridged=False):
    ours = tokmill.AutoTokenizer.from_pretrained(name)
    results = []
    for tokenizer in (
        ours.as_transformers() if bridged else ours,
        transformers.AutoTokenizer.from_pretrained(name),
    ):
        transformers.set_seed(0)
        results.append(workflow(tokenizer))
    assert comparable(results[0]) == comparable(results[1])
    return results[0]


def tiny_encoder(head, tokenizer, **options):
    """Large random weights, so that every input id and mask changes the output."""
    config = transformers.BertConfig(
        vocab_size=len(tokenizer),
        pad_token_id=tokenizer.pad_token_id,
        initializer_range=0.5,
        **TINY,
        **options,
    )
    return head.from_config(config).eval()


def tiny_decoder(tokenizer):
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.5, **TINY)
    return transformers.LlamaForCausalLM(config).eval()


def rows(batch):
    return [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]


def training_arguments(kind, folder, **options):
    quiet = {"report_to": [], "disable_tqdm": True, "use_cpu": True, "save_strategy": "no"}
    return kind(folder, max_steps=2, per_device_train_batch_size=2, **quiet, **options)


@pytest.mark.parametrize("tensors", ["pt", "np"])
def test_padding_collator(tensors):
    def workflow(tokenizer):
        collator = transformers.DataCollatorWithPadding(
            tokenizer, pad_to_multiple_of=8, return_tensors=tensors
        )
        return collator([{**tokenizer(text, "A pair."), "label": 1} for text in TEXTS])

    same_with_both(BERT, workflow)


@pytest.mark.parametrize("side", ["right", "left"])
def test_seq2seq_collator(side):
    def workflow(tokenizer):
        tokenizer.padding_side = side
        return transformers.DataCollatorForSeq2Seq(tokenizer)(rows(tokenizer(TEXTS, text_target=SUMMARIES)))

    assert -100 in same_with_both(T5, workflow)["labels"]


def test_token_classification_collator():
    def workflow(tokenizer):
        batch = tokenizer([text.split() for text in TEXTS], is_split_into_words=True)
        batch["labels"] = [
            [-100 if word is None else word for word in batch.word_ids(batch_index=row)] for row in range(4)
        ]
        return transformers.DataCollatorForTokenClassification(tokenizer)(rows(batch))

    same_with_both(BERT, workflow)


@pytest.mark.filterwarnings("ignore:Random token replacement")
@pytest.mark.parametrize("options", [{"mlm": False}, {}, {"whole_word_mask": True}], ids=str)
def test_language_modeling_collator(options):
    def workflow(tokenizer):
        collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm_probability=0.5, **options)
        whole_words = "whole_word_mask" in options
        texts = tokenizer(TEXTS, return_offsets_mapping=whole_words, padding=whole_words)
        return collator(rows(texts))

    assert same_with_both(ROBERTA, workflow)["labels"].max() > 0


def test_seq2seq_trainer(tmp_path):
    def workflow(tokenizer):
        sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
        config = transformers.T5Config(vocab_size=len(tokenizer), decoder_start_token_id=0, **sizes)
        model = transformers.T5ForConditionalGeneration(config)
        data = rows(tokenizer(TEXTS, text_target=SUMMARIES, truncation=True, max_length=16))
        trainer = transformers.Seq2SeqTrainer(
            model,
            training_arguments(
                transformers.Seq2SeqTrainingArguments,
                tmp_path,
                predict_with_generate=True,
                generation_max_length=5,
            ),
            data_collator=transformers.DataCollatorForSeq2Seq(tokenizer, model),
            train_dataset=data,
            processing_class=tokenizer,
        )
        loss = trainer.train().training_loss
        predicted = trainer.predict(data)
        trainer.save_model()
        reloaded = transformers.AutoTokenizer.from_pretrained(tmp_path)
        decoded = [tokenizer.batch_decode(ids.clip(0), skip_special_tokens=True) for ids in predicted[:2]]
        return loss, decoded, type(reloaded), reloaded(TEXTS)

    assert same_with_both(T5, workflow)[1][1] == SUMMARIES


def test_trainer_pads_and_aligns_tokens_through_the_bridge(tmp_path):
    def workflow(tokenizer):
        model = tiny_encoder(transformers.AutoModelForSequenceClassification, tokenizer, eos_token_id=2)
        tokenizer.eos_token = "<mask>"
        trainer = transformers.Trainer(
            model,
            training_arguments(transformers.TrainingArguments, tmp_path),
            train_dataset=[{**tokenizer(text), "label": row % 2} for row, text in enumerate(TEXTS)],
            processing_class=tokenizer,
        )
        return trainer.train().training_loss, model.config.eos_token_id

    assert same_with_both(ROBERTA, workflow, bridged=True)[1] == 50264


@pytest.mark.parametrize(
    ("script", "stop"), [(" one two three four", "o th"), (" 龍 and 龘 then more", "龘")]
)
def test_generate_with_a_streamer_and_stop_strings(script, stop):
    def workflow(tokenizer):
        # transformers caches its stop tables by vocabulary, and would serve one tokenizer the other's.
        transformers.generation.stopping_criteria.STOP_STRING_EMBEDDING_CACHE.clear()
        prompt = tokenizer("Count:", return_tensors="pt").to("cpu")
        scripted = prompt.input_ids[0].tolist() + tokenizer.encode(script)
        streamer = transformers.TextIteratorStreamer(tokenizer, skip_prompt=True, skip_special_tokens=True)
        output = tiny_decoder(tokenizer).generate(
            **prompt,
            max_length=len(scripted),
            prefix_allowed_tokens_fn=lambda _, ids: [scripted[len(ids)]],
            streamer=streamer,
            stop_strings=[stop],
            tokenizer=tokenizer,
        )
        return list(streamer), tokenizer.decode(output), tokenizer.decode(output[0])

    streamed = "".join(same_with_both(CHAT, workflow)[0])
    assert stop in streamed and len(streamed) < len(script)


@pytest.mark.parametrize(
    "prompts", [TEXTS, [[{"role": "user", "content": text}] for text in TEXTS]], ids=["text", "chat"]
)
def test_text_generation_pipeline(prompts):
    def workflow(tokenizer):
        generate = transformers.pipeline("text-generation", tiny_decoder(tokenizer), tokenizer=tokenizer)
        return generate(prompts, max_new_tokens=4, do_sample=False, batch_size=2)

    same_with_both(CHAT, workflow)


@pytest.mark.filterwarnings("ignore:Tokenizer does not support real words")
@pytest.mark.parametrize("name", [BERT, ROBERTA])
def test_token_classification_pipeline(name):
    def workflow(tokenizer):
        labels = dict(enumerate(["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]))
        model = tiny_encoder(transformers.AutoModelForTokenClassification, tokenizer, id2label=labels)
        tokenizer.model_max_length = 16
        tag = transformers.pipeline("token-classification", model, tokenizer=tokenizer)
        return [
            tag(TEXTS, aggregation_strategy="first", stride=4),
            tag(TEXTS, aggregation_strategy="simple", batch_size=2),
            tag([TEXTS[0].split()], is_split_into_words=True),
        ]

    assert same_with_both(name, workflow)[0][0]


@pytest.mark.parametrize("name", [BERT, ROBERTA])
def test_fill_mask_pipeline(name):
    def workflow(tokenizer):
        model = tiny_encoder(transformers.AutoModelForMaskedLM, tokenizer)
        fill = transformers.pipeline("fill-mask", model, tokenizer=tokenizer)
        text = f"Paris is the {tokenizer.mask_token} of France."
        return fill(text), fill(text, targets=["capital", " heart"]), fill(text + text)

    same_with_both(name, workflow)


def test_classification_and_feature_pipelines(tmp_path):
    def workflow(tokenizer):
        labels = {"contradiction": 0, "entailment": 1}
        model = tiny_encoder(transformers.AutoModelForSequenceClassification, tokenizer, label2id=labels)
        pipeline = functools.partial(transformers.pipeline, tokenizer=tokenizer)
        classify = pipeline("text-classification", model)
        classify.save_pretrained(tmp_path)
        return [
            classify({"text": TEXTS[0], "text_pair": TEXTS[1]}, truncation=True),
            transformers.pipeline("text-classification", str(tmp_path))(TEXTS),
            pipeline("zero-shot-classification", model)(TEXTS[0], ["travel", "cooking"]),
            pipeline("feature-extraction", model.bert)(TEXTS[1]),
        ]

    same_with_both(BERT, workflow)


@pytest.mark.parametrize("name", [BERT, ROBERTA])
def test_extractive_question_answering(name):
    context = " ".join(TEXTS)

    def workflow(tokenizer):
        windows = tokenizer(
            ["Where does he live?", "What does it cost?"],
            [context, context],
            truncation="only_second",
            max_length=24,
            stride=6,
            padding="max_length",
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
            return_tensors="pt",
        )
        offsets, samples = windows.pop("offset_mapping"), windows.pop("overflow_to_sample_mapping")
        scores = tiny_encoder(transformers.AutoModelForQuestionAnswering, tokenizer)(**windows).start_logits
        answers = []
        for row in range(len(samples)):
            in_context = torch.tensor([sequence == 1 for sequence in windows.sequence_ids(row)])
            start, end = offsets[row][scores[row].masked_fill(~in_context, -1e9).argmax()]
            label = windows.char_to_token(row, context.index("Berlin"), sequence_index=1)
            answers.append((context[start:end], label))
        return answers, samples, offsets

    assert same_with_both(name, workflow)[0][0][1] is not None


def test_sentence_transformers_through_the_bridge(tmp_path):
    sentence_transformers = pytest.importorskip("sentence_transformers")
    reference = transformers.AutoTokenizer.from_pretrained(BERT)
    reference.save_pretrained(tmp_path / "base")
    tiny_encoder(transformers.AutoModel, reference).save_pretrained(tmp_path / "base")

    def workflow(tokenizer):
        model = sentence_transformers.SentenceTransformer(str(tmp_path / "base"), device="cpu")
        model[0].processor = tokenizer
        assert model.tokenizer is tokenizer
        model.max_seq_length = 12
        model.set_pooling_include_prompt(False)
        model.save(str(tmp_path / "saved"), create_model_card=False)
        reloaded = sentence_transformers.SentenceTransformer(str(tmp_path / "saved"), device="cpu")
        return model.encode(TEXTS), model.encode(TEXTS, prompt="query: "), reloaded.encode(TEXTS)

    same_with_both(BERT, workflow, bridged=True)


def test_a_processor_through_the_bridge(tmp_path):
    def workflow(tokenizer):
        processor = transformers.ClapProcessor(transformers.ClapFeatureExtractor(), tokenizer)
        batch = processor(text=TEXTS, padding=True, return_tensors="pt")
        processor.save_pretrained(tmp_path)
        reloaded = transformers.AutoProcessor.from_pretrained(tmp_path)
        return batch, processor.batch_decode(batch["input_ids"]), type(reloaded), reloaded(text=TEXTS)

    same_with_both(ROBERTA, workflow, bridged=True)
