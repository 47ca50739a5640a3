"""Post-processors that depend on a setting: a language, Whisper's task, add_bos_token or add_eos_token."""

from typing import Any

from tokmill.formats.added_tokens import token_ids
from tokmill.formats.families import family_of
from tokmill.formats.templates import layouts, template
from tokmill.spec import Pipeline, Settings
from tokmill.spec.post_processors import PostProcessor

_WHISPER_CODES = (
    "afrikaans=af albanian=sq amharic=am arabic=ar armenian=hy assamese=as azerbaijani=az bashkir=ba "
    "basque=eu belarusian=be bengali=bn bosnian=bs breton=br bulgarian=bg burmese=my cantonese=yue "
    "castilian=es catalan=ca chinese=zh croatian=hr czech=cs danish=da dutch=nl english=en estonian=et "
    "faroese=fo finnish=fi flemish=nl french=fr galician=gl georgian=ka german=de greek=el gujarati=gu "
    "haitian=ht haitian_creole=ht hausa=ha hawaiian=haw hebrew=he hindi=hi hungarian=hu icelandic=is "
    "indonesian=id italian=it japanese=ja javanese=jw kannada=kn kazakh=kk khmer=km korean=ko lao=lo "
    "latin=la latvian=lv letzeburgesch=lb lingala=ln lithuanian=lt luxembourgish=lb macedonian=mk "
    "malagasy=mg malay=ms malayalam=ml maltese=mt mandarin=zh maori=mi marathi=mr moldavian=ro "
    "moldovan=ro mongolian=mn myanmar=my nepali=ne norwegian=no nynorsk=nn occitan=oc panjabi=pa "
    "pashto=ps persian=fa polish=pl portuguese=pt punjabi=pa pushto=ps romanian=ro russian=ru sanskrit=sa "
    "serbian=sr shona=sn sindhi=sd sinhala=si sinhalese=si slovak=sk slovenian=sl somali=so spanish=es "
    "sundanese=su swahili=sw swedish=sv tagalog=tl tajik=tg tamil=ta tatar=tt telugu=te thai=th "
    "tibetan=bo turkish=tr turkmen=tk ukrainian=uk urdu=ur uzbek=uz valencian=ca vietnamese=vi welsh=cy "
    "yiddish=yi yoruba=yo"
)


def post_processors(
    pipeline: Pipeline, settings: Settings, *, target: bool
) -> tuple[PostProcessor, ...] | None:
    """What `settings.other` asks for, for a source or a target text. None where it has no say.

    Raises a `ValueError` for a language or a task that the tokenizer does not have.
    """
    rule = family_of(settings.tokenizer_class).languages
    options, names = settings.other, settings.named_tokens
    if rule == "whisper":
        prefix = {str(place): token for place, token in enumerate(_whisper_prefix(pipeline, options))}
        start = " ".join(prefix)
        return (template(pipeline, f"{start} A eos_token", f"{start} A B:1 eos_token:1", names | prefix),)
    if rule is not None:
        key = "tgt_lang" if target and options.get("tgt_lang") else "src_lang"
        code = options.get(key)
        if not isinstance(code, str) or not token_ids(pipeline, [code]):
            examples = ", ".join(settings.extra_special_tokens[:3])
            raise ValueError(
                f"{key} is {code!r}, which is not one of this tokenizer's language codes ({examples}...)"
            )
        comes_last = rule == "mbart" or (rule == "nllb" and options.get("legacy_behaviour"))
        frame = "{} eos_token code" if comes_last else "code {} eos_token"
        return (template(pipeline, frame.format("A"), frame.format("A B"), names | {"code": code}),)
    if options.get("add_bos_token") is None and options.get("add_eos_token") is None:
        return None
    bos, eos = (role if _adds(pipeline, settings, role) else "" for role in ("bos_token", "eos_token"))
    second = " ".join(f"{word}:1" for word in (bos, "B", eos) if word)
    return (template(pipeline, f"{bos} A {eos}", f"{bos} A {eos} {second}", names),)


def adds_token(pipeline: Pipeline, settings: Settings, role: str) -> bool:
    """Whether the pipeline now starts a text with its "bos_token", or ends it with its "eos_token"."""
    token = settings.named_tokens.get(role, "")
    single = layouts(pipeline.post_processors)[0]
    return single[0 if role == "bos_token" else -1] == token_ids(pipeline, [token]).get(token)


def _adds(pipeline: Pipeline, settings: Settings, role: str) -> bool:
    """Setting one end of the template leaves the other as it is."""
    wanted = settings.other.get(f"add_{role}")
    return (
        adds_token(pipeline, settings, role) if wanted is None else wanted and role in settings.named_tokens
    )


def _whisper_prefix(pipeline: Pipeline, options: dict[str, Any]) -> list[str]:
    prefix = ["<|startoftranscript|>"]
    if (language := options.get("language")) is not None:
        codes = dict(entry.split("=") for entry in _WHISPER_CODES.split())
        name = str(language).lower()
        code = codes.get(name.replace(" ", "_"), name)
        if code not in codes.values() or not token_ids(pipeline, [f"<|{code}|>"]):
            raise ValueError(
                f'this model has no language {language!r}. Give a name or a code, such as "french" or "fr"'
            )
        prefix.append(f"<|{code}|>")
    if (task := options.get("task")) is not None:
        if task not in ("transcribe", "translate"):
            raise ValueError(f'task must be "transcribe" or "translate", not {task!r}')
        prefix.append(f"<|{task}|>")
    return prefix if options.get("predict_timestamps") else [*prefix, "<|notimestamps|>"]
