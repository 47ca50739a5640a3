"""Whether a folder's files agree with one another, and whether the ids that they state hold."""

from collections import Counter
from collections.abc import Iterator

from tokmill.engine.vocabulary import Vocabulary
from tokmill.errors import LoadError
from tokmill.formats.config import ADDED_TOKENS_FILE, CONFIG_FILE, SPECIAL_TOKENS_FILE, named_tokens
from tokmill.formats.families import family_of
from tokmill.formats.files import TEMPLATE_FILE, Folder
from tokmill.formats.vocabularies import TOKENIZER_FILE, class_by_files, read_vocabulary
from tokmill.inspection.findings import FIX, Finding, quoted, some
from tokmill.inspection.subject import OLDER_FILES, Subject
from tokmill.spec import post_processors
from tokmill.spec.models import BPE, Bytes, Model


class _OlderFiles(Folder):
    """A folder as it would be without its tokenizer.json."""

    def __init__(self, folder: Folder) -> None:
        super().__init__(folder.location)
        self._folder = folder

    def __contains__(self, name: str) -> bool:
        return name != TOKENIZER_FILE and name in self._folder

    def path(self, name: str) -> str:
        return self._folder.path(name)


def older_vocabulary(subject: Subject) -> Iterator[Finding]:
    folder = _OlderFiles(subject.folder)
    names = " with ".join(name for name in OLDER_FILES if name in folder)
    if not subject.file or not names or subject.family.layout is None:
        return
    class_name = subject.settings.tokenizer_class if subject.family.defaults else class_by_files(folder)
    readers = "sentencepiece, converters and the slow classes of transformers 4"
    try:
        older = read_vocabulary(folder, class_name, subject.config | {"extra_ids": 0}, {}, None).pipeline
    except ValueError as error:
        cause = str(error) if isinstance(error, LoadError) else f"{names}: {error}"
        yield Finding(
            "remark",
            "unreadable-file",
            f"{names} cannot be compared with {TOKENIZER_FILE}: {cause}",
            f"{TOKENIZER_FILE} is read instead, but {readers} need it",
            "Get the file again, or remove it",
        )
        return
    model = subject.pipeline.model
    moved = [
        f"{quoted(token)} is {id} there and {subject.vocab.get(token, 'missing')} in {TOKENIZER_FILE}"
        for token, id in Vocabulary(older).as_dict().items()
        # An added token may take over a spare piece.
        if subject.vocab.get(token) != id
        and (token in subject.vocab or id not in subject.pipeline.added_tokens)
    ]
    if moved or ("merges.txt" in folder and _merges(older.model) != _merges(model)):
        yield Finding(
            "fault",
            "files-disagree",
            f"{names} disagrees with {TOKENIZER_FILE}: {some(moved, '; ') or 'the merges differ'}",
            f"{TOKENIZER_FILE} wins here, but {readers} give other ids",
            f"Keep the one that the model was trained with. --fix DIR keeps {TOKENIZER_FILE}",
        )
    if getattr(older.model, "byte_fallback", False) and not getattr(model, "byte_fallback", False):
        yield Finding(
            "remark",
            "byte-fallback",
            f"{names} has byte fallback on, and {TOKENIZER_FILE} has it off",
            "A rare character becomes the unknown token here, where sentencepiece spells it in bytes",
            "If the model was trained with sentencepiece, load with byte_fallback=True and save that",
        )


def _merges(model: Model) -> list[str]:
    merges = model.merges if isinstance(model, BPE) else []
    return [merge if isinstance(merge, str) else " ".join(merge) for merge in merges]


def roles(subject: Subject) -> Iterator[Finding]:
    mapped = named_tokens(subject.special_tokens_map)
    for role, token in named_tokens(subject.config).items():
        if role in mapped and str(mapped[role]) != str(token):
            yield Finding(
                "remark" if subject.has_token_table else "fault",
                "files-disagree",
                f"{role} is {quoted(str(token))} in {CONFIG_FILE} "
                f"and {quoted(str(mapped[role]))} in {SPECIAL_TOKENS_FILE}",
                f"{SPECIAL_TOKENS_FILE} is ignored, because the config has added_tokens_decoder"
                if subject.has_token_table
                else f"{SPECIAL_TOKENS_FILE} wins, so the config's token is not the one in use",
                "Name the same token in both. --fix DIR keeps the one in use",
            )


def chat_templates(subject: Subject) -> Iterator[Finding]:
    in_config, in_use = subject.config.get("chat_template"), subject.settings.chat_template
    in_use = in_use.get("default") if isinstance(in_use, dict) else in_use
    if isinstance(in_config, str) and in_config != in_use:
        yield Finding(
            "remark",
            "files-disagree",
            f"{TEMPLATE_FILE} and chat_template in {CONFIG_FILE} differ",
            f"{TEMPLATE_FILE} wins, but programs that read only the config write other prompts",
            "Keep one of them. --fix DIR keeps the one in use",
        )


def classes(subject: Subject) -> Iterator[Finding]:
    used = subject.settings.tokenizer_class
    for name, config in ((CONFIG_FILE, subject.raw_config), ("config.json", subject.model_config)):
        named = str(config.get("tokenizer_class"))
        if family_of(named).defaults and family_of(named) != subject.family:
            yield Finding(
                "remark",
                "files-disagree",
                f"{name} names the class {quoted(named)}, and {used} is used",
                f"{CONFIG_FILE} beats config.json, and in transformers 5 some model types beat both",
                f"Name {used} there, or correct model_type in config.json",
            )


def declared_ids(subject: Subject) -> Iterator[Finding]:
    table = subject.config.get("added_tokens_decoder") or {}
    in_file = subject.file.declared if subject.file else {}
    claims = {
        CONFIG_FILE: [(token.content, id) for id, token in table.items()],
        TOKENIZER_FILE: [(token.content, id) for id, token in in_file.items()],
        ADDED_TOKENS_FILE: list(subject.json(ADDED_TOKENS_FILE).items()),
    }
    for name, declared in claims.items():
        if wrong := _wrong(subject, declared):
            is_read = name != ADDED_TOKENS_FILE or not subject.has_token_table
            yield Finding(
                "fault" if is_read else "remark",
                "declared-ids",
                f"{name} declares ids that do not hold: {wrong}",
                "Declared ids only give an order, so a model trained with them gets other ids now"
                if is_read
                else "The file is ignored, because the config has added_tokens_decoder",
                "Restore the vocabulary that the ids were declared for. "
                "If the ids in use are right, --fix DIR records them",
            )


def template_ids(subject: Subject) -> Iterator[Finding]:
    inserted: list[tuple[str, int]] = []
    for step in subject.pipeline.post_processors:
        if isinstance(step, post_processors.TemplateProcessing):
            for special in step.special_tokens.values():
                inserted += zip(special.tokens, special.ids, strict=True)
        elif not isinstance(step, post_processors.ByteLevel):
            inserted += step.cls, step.sep
    if wrong := _wrong(subject, inserted):
        yield Finding(
            "fault",
            "template-ids",
            f"The post-processor's ids are not the vocabulary's: {wrong}",
            "Every text gets the declared id, which stands for another token or for none",
            f"Correct post_processor in {TOKENIZER_FILE}",
        )


def _wrong(subject: Subject, declared: list[tuple[str, int]]) -> str:
    wrong = [
        f"{quoted(token)} is declared as {quoted(id)} and is {subject.vocab.get(token, 'missing')}"
        for token, id in dict(declared).items()
        if token and subject.vocab.get(token) != id
    ]
    return some(wrong, "; ")


def shared_ids(subject: Subject) -> Iterator[Finding]:
    owners = Counter(subject.vocab.values())
    shared = sorted((id, token) for token, id in subject.vocab.items() if owners[id] > 1)
    if shared:
        yield Finding(
            "fault",
            "shared-ids",
            f"Tokens share an id: {some([f'{quoted(token)} is {id}' for id, token in shared])}",
            "The model cannot tell them apart, and the id decodes to only one of them",
            "Give each token an id of its own, and leave no gaps in the ids before the added tokens",
        )


def invented_tokens(subject: Subject) -> Iterator[Finding]:
    if isinstance(subject.pipeline.model, Bytes):
        return
    declared = [
        *(subject.config.get("added_tokens_decoder") or {}).values(),
        *(subject.file.declared.values() if subject.file else ()),
        *subject.json(ADDED_TOKENS_FILE),
    ]
    known = {*map(str, declared), *Vocabulary(subject.pipeline).model_ids}
    invented = [
        f"{role} {quoted(token)} became {subject.vocab[token]}"
        for role, token in subject.settings.named_tokens.items()
        if token not in known
    ]
    if invented:
        yield Finding(
            "remark",
            "invented-tokens",
            f"No file gives these special tokens an id, so they are appended: {some(invented)}",
            "The model may never have seen them",
            "Name tokens that the vocabulary has. If they are meant to be new, --fix DIR records their ids",
        )


def model_ids(subject: Subject) -> Iterator[Finding]:
    size = subject.model_number("vocab_size")
    beyond = sorted((id, token) for token, id in subject.vocab.items() if size is not None and id >= size)
    if beyond:
        yield Finding(
            "fault",
            "beyond-vocab-size",
            f"config.json has vocab_size {size}, which leaves out "
            + some([f"{quoted(token)} ({id})" for id, token in beyond]),
            "The model has no embedding for them, and fails on the first text that has one",
            f"Call model.resize_token_embeddings({beyond[-1][0] + 1}), or remove the tokens",
        )
    for role in ("eos_token", "pad_token"):
        configs = (subject.model_config, subject.json("generation_config.json"))
        values = [config.get(f"{role}_id") for config in configs]
        listed = [id for value in values for id in (value if isinstance(value, list) else [value])]
        stated = sorted({id for id in listed if type(id) is int})
        actual = getattr(subject.tokenizer, f"{role}_id")
        if stated and actual is not None and actual not in stated:
            yield Finding(
                "fault" if role == "eos_token" else "remark",
                "files-disagree",
                f"{role}_id is {actual} in the tokenizer and {some(list(map(str, stated)))} in the model",
                "Generation does not stop at the tokenizer's end token"
                if role == "eos_token"
                else "The model pads what it generates with another id than the tokenizer does",
                f"Set {role}_id in config.json and generation_config.json, or name the right {role}",
            )


def lost_tokens(subject: Subject) -> Iterator[Finding]:
    if not (subject.file and subject.has_token_table and subject.family.blank):
        return
    kept = {*map(str, subject.config["added_tokens_decoder"].values()), *subject.tokenizer.all_special_tokens}
    if lost := [
        quoted(token.content) for token in subject.file.declared.values() if token.content not in kept
    ]:
        yield Finding(
            "fault",
            "transformers-5-differs",
            f"added_tokens_decoder lacks added tokens of {TOKENIZER_FILE}: {some(lost)}",
            "transformers 5 drops them, and splits them like any other text",
            FIX,
        )
