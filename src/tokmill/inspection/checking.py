"""Runs every check on a folder, and writes a clean copy of it."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tokmill.errors import LoadError
from tokmill.formats.saving import save
from tokmill.inspection import agreement, keys, readers
from tokmill.inspection.corpus import Losses, corpus_findings, measure
from tokmill.inspection.findings import Finding
from tokmill.inspection.sentinels import sentinels
from tokmill.inspection.subject import Subject
from tokmill.inspection.tracing import step_names

CHECKS = (
    readers.refusals,
    readers.null_path,
    readers.differences,
    agreement.lost_tokens,
    agreement.older_vocabulary,
    agreement.roles,
    agreement.chat_templates,
    agreement.classes,
    agreement.declared_ids,
    agreement.template_ids,
    agreement.shared_ids,
    agreement.invented_tokens,
    agreement.model_ids,
    sentinels,
    keys.length_limit,
    keys.inert_keys,
    keys.blocks,
    keys.stale_paths,
)


class Report(Struct, omit_defaults=True):
    model: str
    summary: dict[str, Any]
    faults: int
    # Faults come first.
    findings: list[Finding]
    corpus: Losses | None = None
    fixed: "Report | None" = None


def check(subject: Subject, batches: Iterable[list[bytes]] | None = None) -> Report:
    findings: list[Finding] = []
    for find in CHECKS:
        try:
            for finding in find(subject):
                findings.append(finding)
        except LoadError as error:
            consequence = "The tokenizer loads without this file, but the checks that need it were left out"
            findings.append(
                Finding("remark", "unreadable-file", str(error), consequence, "Repair or remove it")
            )
    losses = None if batches is None else measure(subject.tokenizer, batches)
    findings += corpus_findings(losses) if losses else ()
    findings.sort(key=lambda finding: finding.level)
    faults = sum(finding.level == "fault" for finding in findings)
    return Report(subject.settings.name_or_path, _summary(subject), faults, findings, losses)


def unloadable(model: str, error: LoadError) -> Report:
    cure = "Repair or replace what the message names"
    return Report(
        model, {}, 1, [Finding("fault", "cannot-load", str(error), "Nothing else was checked", cure)]
    )


def _summary(subject: Subject) -> dict[str, Any]:
    tokenizer, pipeline, settings = subject.tokenizer, subject.pipeline, subject.settings
    template = settings.chat_template
    return {
        "class": settings.tokenizer_class,
        "vocabulary_file": os.path.basename(settings.source) if hasattr(pipeline.model, "vocab") else None,
        "model": type(pipeline.model).__name__,
        "tokens": len(tokenizer),
        "added_tokens": len(pipeline.added_tokens),
        "normalizers": step_names(pipeline.normalizers),
        "pre_tokenizers": step_names(pipeline.pre_tokenizers),
        "decoders": step_names(pipeline.decoders),
        "around_a_text": tokenizer.tokenize("", add_special_tokens=True),
        "special_tokens": {
            role: {"token": token, "id": subject.vocab.get(token)}
            for role, token in settings.named_tokens.items()
        },
        "sentinels": len(tokenizer.sentinel_ids),
        "model_max_length": settings.model_max_length if settings.model_max_length < 1 << 63 else None,
        "chat_templates": ["default"] if isinstance(template, str) else list(template or ()),
    }


def refuse_occupied(target: Path) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise FileExistsError(f"{target} is not an empty folder; give --fix a new one")


def fix(subject: Subject, target: Path) -> Report:
    """Writes the clean folder, if it loads with the same ids, and returns its own report."""
    refuse_occupied(target)
    place = target.resolve()
    place.parent.mkdir(parents=True, exist_ok=True)
    dead = {*keys.INERT, *keys.overruled_keys(subject)}
    other = {key: value for key, value in subject.settings.other.items() if key not in dead}
    other = {key: value for key, value in other.items() if not key.endswith("_file")}
    with tempfile.TemporaryDirectory(prefix=f".{place.name}.", dir=place.parent) as scratch:
        draft = Path(scratch, "tokenizer")
        save(subject.pipeline, replace(subject.settings, other=other), draft)
        clean = Subject(str(draft))
        is_random = subject.tokenizer.engine.is_random
        difference = None if is_random else readers.first_difference(subject, clean.tokenizer)
        if difference or clean.vocab != subject.vocab:
            cause = difference or "its vocabulary would differ"
            raise ValueError(f"{target} was not written, because the ids would change: {cause}")
        report = replace(check(clean), model=str(target))
        if place.exists():
            # The folder itself stays, since it may be a mount point or a shell's working directory.
            for path in list(draft.iterdir()):
                path.rename(place / path.name)
        else:
            draft.rename(place)
    return report
