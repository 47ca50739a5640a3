"""What each of transformers' tokenizer classes assumes beyond its files, as data."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from tokmill.spec import Pipeline, decoders, normalizers, pre_tokenizers
from tokmill.spec.component import Pattern
from tokmill.spec.models import BPE, Bytes, Unigram, WordPiece

GENERIC = "PreTrainedTokenizerFast"


class Layout(Struct, frozen=True):
    """How a class numbers SentencePiece's pieces: `before`, all but the first `skip`, then `after`."""

    before: tuple[str, ...] = ()
    skip: int = 0
    after: tuple[str, ...] = ()
    # Whether the class's default extra special tokens are listed after the model's control pieces.
    keeps_extras: bool = True


class Family(Struct, frozen=True):
    # The config's defaults. Of the keys that change a pipeline, only those listed here have an effect.
    defaults: dict[str, Any] = {}
    # What the class builds around a vocabulary under its defaults, a SentencePiece charsmap aside.
    blank: Pipeline | None = None
    # The special tokens around a single text and a pair, in the notation of `templates`.
    template: tuple[str, str] | None = None
    # The type of post-processor that says so, where it is not a TemplateProcessing.
    processor: Literal["roberta", "roberta untrimmed", "bert"] | None = None
    # None where the class cannot do without a tokenizer.json.
    layout: Layout | None = Layout()
    # Steps that run before a SentencePiece model's own normalizer.
    prepare: tuple[normalizers.Normalizer, ...] = ()
    # Whether text is split on whitespace and every word gets its ▁, whatever the files say.
    marks_words: bool = False
    # Whether the config's `extra_ids` gives a number of sentinels.
    has_sentinels: bool = False
    # Decoder steps that the class runs after the file's.
    decoder_tail: tuple[decoders.Decoder, ...] = ()
    # The rule in `languages` that chooses the template.
    languages: Literal["whisper", "nllb", "mbart", "mbart50"] | None = None


def _roles(**tokens: str | dict[str, Any]) -> dict[str, Any]:
    return {f"{role}_token": token for role, token in tokens.items()}


def _greedy(token: str, normalized: bool = True) -> dict[str, Any]:
    """A mask token that takes the space before it."""
    return {"content": token, "lstrip": True, "normalized": normalized}


def _with(family: Family, defaults: dict[str, Any], **changes: Any) -> Family:
    return replace(family, defaults=family.defaults | defaults, **changes)


def _byte_level(*before: pre_tokenizers.PreTokenizer, nfc: bool = False, use_regex: bool = True) -> Pipeline:
    return Pipeline(
        BPE({}, []),
        normalizers=(normalizers.NFC(),) if nfc else (),
        pre_tokenizers=(*before, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=use_regex)),
        decoders=(decoders.ByteLevel(),),
    )


def _qwen(letter: str, marks: str) -> Pipeline:
    pattern = (
        rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?{letter}+|\p{{N}}"
        rf"| ?[^\s\p{{L}}{marks}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    return _byte_level(pre_tokenizers.Split(Pattern(regex=pattern)), nfc=True, use_regex=False)


def _suffixed(normalizer: normalizers.BertNormalizer) -> Pipeline:
    return Pipeline(
        BPE({}, [], unk_token="<unk>", end_of_word_suffix="</w>"),
        normalizers=(normalizer,),
        pre_tokenizers=(pre_tokenizers.BertPreTokenizer(),),
        decoders=(decoders.BPEDecoder(),),
    )


_WITH_TYPES = {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}
_TYPES_LAST = {"model_input_names": ["input_ids", "attention_mask", "token_type_ids"]}
_WITHOUT_TYPES = {"model_input_names": ["input_ids", "attention_mask"]}
_PAD_LEFT = {"padding_side": "left"}
_PREFIX, _NO_PREFIX = {"add_prefix_space": True}, {"add_prefix_space": False}
_BERT_KEYS = {"do_lower_case": True, "tokenize_chinese_chars": True, "strip_accents": None}

_END = "<|endoftext|>"
_GPT_ROLES = _roles(bos=_END, eos=_END, unk=_END)
_BERT_ROLES = _roles(unk="[UNK]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]")
_BRACKET_ENDS = _roles(bos="[CLS]", eos="[SEP]")
_ALBERT_ROLES = _BERT_ROLES | _BRACKET_ENDS | _roles(unk="<unk>", pad="<pad>")
_T5_ROLES = _roles(eos="</s>", unk="<unk>", pad="<pad>")
_FAIRSEQ_ROLES = _T5_ROLES | _roles(bos="<s>", sep="</s>", cls="<s>")
_ANGLE_ROLES = _FAIRSEQ_ROLES | _roles(sep="<sep>", cls="<cls>", mask="<mask>")
_MASK, _GREEDY_MASK = _roles(mask="<mask>"), _roles(mask=_greedy("<mask>"))

_PLAIN = ("A", "A B:1")
_BERT_TEMPLATE = ("cls_token A sep_token", "cls_token A sep_token B:1 sep_token:1")
_ROBERTA_TEMPLATE = ("cls_token A sep_token", "cls_token A sep_token sep_token B sep_token")
_XLM_R_TEMPLATE = ("bos_token A eos_token", "bos_token A eos_token eos_token B eos_token")
_T5_TEMPLATE = ("A eos_token", "A eos_token B eos_token")

_FAIRSEQ = ("<s>", "<pad>", "</s>", "<unk>")
_MBART_CODES = tuple(
    "ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT lv_LV my_MM "
    "ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN".split()
)
_MBART50_CODES = _MBART_CODES + tuple(
    "af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID ka_GE km_KH mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE "
    "sw_KE ta_IN te_IN th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES sl_SI".split()
)
_CAMEMBERT_SPARES = ("<s>NOTUSED", "</s>NOTUSED", "<unk>NOTUSED")
_PEGASUS_SPARES = tuple(f"<unk_{number}>" for number in range(2, 103))
_XGLM_SPARES = tuple(f"<madeupword{number}>" for number in range(7))

_QUOTES = (normalizers.Replace(Pattern("``"), '"'), normalizers.Replace(Pattern("''"), '"'))
_UNESCAPE = (decoders.Replace(Pattern("▁"), " "), decoders.ByteFallback(), decoders.Fuse())
_CLIP_WORDS = r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"


def _marked_words(unk_id: int) -> Pipeline:
    splitters = (pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace())
    return Pipeline(Unigram([], unk_id), pre_tokenizers=splitters, decoders=(decoders.Metaspace(),))


_BERT = Family(
    _BERT_ROLES | _BERT_KEYS | _WITH_TYPES,
    Pipeline(
        WordPiece({}),
        normalizers=(normalizers.BertNormalizer(),),
        pre_tokenizers=(pre_tokenizers.BertPreTokenizer(),),
        decoders=(decoders.WordPiece(),),
    ),
    _BERT_TEMPLATE,
)
# transformers 5 saves these with do_lower_case off, and lowercases all the same.
_DPR = replace(
    _BERT, defaults={key: value for key, value in _BERT.defaults.items() if key != "do_lower_case"}
)
_GPT2 = Family(_GPT_ROLES | _NO_PREFIX, _byte_level())
_ROBERTA = Family(
    _FAIRSEQ_ROLES | _MASK | _NO_PREFIX | {"trim_offsets": True}, _byte_level(), _ROBERTA_TEMPLATE, "roberta"
)
_QWEN2 = Family(_roles(eos=_END, unk=_END, pad=_END) | _NO_PREFIX, _qwen(r"\p{L}", ""))
_T5 = Family(
    _T5_ROLES | {"extra_ids": 100, "legacy": True},
    _marked_words(2),
    _T5_TEMPLATE,
    marks_words=True,
    has_sentinels=True,
)
_XLM_R = Family(
    _FAIRSEQ_ROLES | _MASK | _PREFIX | {"legacy": True},
    _marked_words(3),
    _XLM_R_TEMPLATE,
    layout=Layout(_FAIRSEQ, 3, ("<mask>",)),
    marks_words=True,
)
_LLAMA = Family(
    _roles(bos="<s>", eos="</s>", unk="<unk>") | _PAD_LEFT | _PREFIX | {"legacy": False},
    Pipeline(
        BPE({}, [], unk_token="<unk>", fuse_unk=True, byte_fallback=True),
        pre_tokenizers=(pre_tokenizers.Metaspace(prepend_scheme="first", split=False),),
        decoders=(*_UNESCAPE, decoders.Strip(" ", 1, 0)),
    ),
)
_GEMMA = Family(
    _roles(bos="<bos>", eos="<eos>", unk="<unk>", pad="<pad>", mask="<mask>") | _PAD_LEFT,
    Pipeline(
        BPE({}, [], unk_token="<unk>", fuse_unk=True, byte_fallback=True),
        normalizers=(normalizers.Replace(Pattern(" "), "▁"),),
        pre_tokenizers=(pre_tokenizers.Split(Pattern(" "), "MergedWithPrevious"),),
        decoders=_UNESCAPE,
    ),
)
_ALBERT = Family(
    _ALBERT_ROLES | _PREFIX | {"do_lower_case": True, "keep_accents": False},
    template=_BERT_TEMPLATE,
    prepare=_QUOTES,
)

# By class name, less its "Tokenizer" or "TokenizerFast".
FAMILIES: dict[str, Family] = {
    "PreTrained": Family(),
    **dict.fromkeys(
        ("Bert", "ConvBert", "Electra", "LayoutLM", "Lxmert", "MobileBert", "SqueezeBert"), _BERT
    ),
    **dict.fromkeys(("Roberta", "Bart", "LED", "Longformer", "Mvp"), _ROBERTA),
    **dict.fromkeys(("DPRContextEncoder", "DPRQuestionEncoder"), _DPR),
    **dict.fromkeys(("T5", "MT5"), _T5),
    "Albert": _ALBERT,
    "Barthez": Family(_FAIRSEQ_ROLES | _GREEDY_MASK | _PREFIX, layout=None),
    "BertGeneration": Family(_T5_ROLES | _roles(bos="<s>", sep="<::::>")),
    "BigBird": Family(
        _FAIRSEQ_ROLES | _roles(sep="[SEP]", cls="[CLS]", mask=_greedy("[MASK]")) | _PREFIX,
        template=_BERT_TEMPLATE,
    ),
    "Blenderbot": Family(_FAIRSEQ_ROLES | _roles(mask=_greedy("<mask>", False)) | _PREFIX, _byte_level()),
    "ByT5": Family(
        {
            role: {"content": token, "lstrip": True, "rstrip": True, "normalized": True}
            for role, token in _T5_ROLES.items()
        }
        | {"extra_ids": 125},
        Pipeline(Bytes()),
        _T5_TEMPLATE,
        has_sentinels=True,
    ),
    "Camembert": Family(
        _FAIRSEQ_ROLES
        | _roles(mask=_greedy("<mask>", False))
        | _PREFIX
        | {"extra_special_tokens": _CAMEMBERT_SPARES},
        template=_XLM_R_TEMPLATE,
        layout=Layout(("<s>NOTUSED", "<pad>", "</s>NOTUSED", "<unk>", "<unk>NOTUSED"), 1, ("<mask>",), False),
    ),
    "CLIP": Family(
        _roles(bos="<|startoftext|>", eos=_END, unk=_END, pad=_END),
        Pipeline(
            BPE({}, [], unk_token=_END, end_of_word_suffix="</w>"),
            normalizers=(
                normalizers.NFC(),
                normalizers.Replace(Pattern(regex=r"\s+"), " "),
                normalizers.Lowercase(),
            ),
            pre_tokenizers=(
                pre_tokenizers.Split(Pattern(regex=_CLIP_WORDS), "Removed", invert=True),
                pre_tokenizers.ByteLevel(add_prefix_space=False),
            ),
            decoders=(decoders.ByteLevel(),),
        ),
        _XLM_R_TEMPLATE,
        "roberta untrimmed",
        decoder_tail=(decoders.Replace(Pattern("</w>"), " "), decoders.Strip(" ", 0, 1)),
    ),
    "CodeGen": _with(_GPT2, {"return_token_type_ids": False}),
    "CodeLlama": _with(
        _LLAMA,
        _roles(prefix="▁<PRE>", middle="▁<MID>", suffix="▁<SUF>", eot="▁<EOT>", fill="<FILL_ME>")
        | {"add_bos_token": True},
        blank=None,
    ),
    "Cohere": Family(
        _roles(bos="<BOS_TOKEN>", eos="<|END_OF_TURN_TOKEN|>", unk="<UNK>", sep="<SEP>", pad="<PAD>")
        | _roles(cls="<CLS>", mask="<MASK_TOKEN>")
        | _PAD_LEFT
        | _NO_PREFIX,
        _byte_level(pre_tokenizers.Digits(individual_digits=True), nfc=True),
    ),
    "Deberta": Family(
        _BERT_ROLES | _BRACKET_ENDS | _NO_PREFIX | _TYPES_LAST, _byte_level(), _ROBERTA_TEMPLATE
    ),
    "DebertaV2": Family(
        _BERT_ROLES | _BRACKET_ENDS | _TYPES_LAST | {"do_lower_case": False, "split_by_punct": False},
        template=_BERT_TEMPLATE,
    ),
    "DistilBert": _with(_BERT, _WITHOUT_TYPES),
    "Ergo": Family(_roles(bos="<bos>", eos="<ctrl100>", unk="<unk>", pad="<pad>") | _PAD_LEFT, layout=None),
    "Esmc": Family(
        _roles(
            bos="<cls>", eos="<eos>", unk="<unk>", pad="<pad>", cls="<cls>", mask="<mask>", chain_break="|"
        ),
        layout=None,
    ),
    "FNet": Family({"model_input_names": ["input_ids", "token_type_ids"]}, layout=None),
    "Funnel": Family(
        _ANGLE_ROLES | _BERT_KEYS | {"clean_text": True},
        _BERT.blank,
        ("cls_token:2 A sep_token", "cls_token:2 A sep_token B:1 sep_token:1"),
    ),
    "Gemma": _GEMMA,
    "GPT2": _GPT2,
    "GPTNeoX": Family(_GPT_ROLES | _roles(pad="<|padding|>") | _NO_PREFIX, _byte_level(nfc=True), _PLAIN),
    "Herbert": Family(
        _roles(unk="<unk>", sep="</s>", pad="<pad>", cls="<s>", mask="<mask>"),
        _suffixed(normalizers.BertNormalizer(strip_accents=False, lowercase=False)),
        _BERT_TEMPLATE,
        "bert",
    ),
    "Llama": _LLAMA,
    "MBart": Family(
        _FAIRSEQ_ROLES | _GREEDY_MASK | {"extra_special_tokens": _MBART_CODES, "src_lang": "en_XX"},
        layout=Layout(_FAIRSEQ, 3, (*_MBART_CODES, "<mask>")),
        languages="mbart",
    ),
    "MBart50": Family(
        _T5_ROLES
        | _roles(sep="</s>", cls="<s>")
        | _GREEDY_MASK
        | {"extra_special_tokens": _MBART50_CODES, "src_lang": "en_XX"},
        layout=Layout(_FAIRSEQ, 3, (*_MBART50_CODES, "<mask>")),
        languages="mbart50",
    ),
    "MPNet": Family(
        _FAIRSEQ_ROLES | _roles(unk="[UNK]") | _GREEDY_MASK | _BERT_KEYS,
        _BERT.blank,
        _ROBERTA_TEMPLATE,
        "roberta",
    ),
    "Nllb": Family(_FAIRSEQ_ROLES | _GREEDY_MASK | {"src_lang": "eng_Latn"}, layout=None, languages="nllb"),
    "Nougat": Family(_T5_ROLES | _roles(bos="<s>"), template=("bos_token A eos_token", "A B:1"), layout=None),
    "OpenAIGPT": Family(_roles(unk="<unk>"), _suffixed(normalizers.BertNormalizer())),
    "Pegasus": Family(
        _T5_ROLES | _roles(mask="<mask_2>") | {"extra_special_tokens": ("<mask_1>", *_PEGASUS_SPARES)},
        template=("A eos_token", "A B eos_token"),
        layout=Layout(("<pad>", "</s>", "<mask_1>", "<mask_2>", *_PEGASUS_SPARES), 2),
    ),
    "Qwen2": _QWEN2,
    "Qwen3_5": replace(_QWEN2, blank=_qwen(r"[\p{L}\p{M}]", r"\p{M}")),
    "Reformer": Family(_roles(eos="</s>", unk="<unk>")),
    "RemBert": _with(_ALBERT, {"do_lower_case": False, "keep_accents": True}, layout=None),
    "Siglip2": _with(_GEMMA, {"do_lower_case": True}, blank=None),
    "Tipsv2": Family(_roles(unk="<unk>", pad="<pad>") | {"do_lower_case": True, "model_max_length": 64}),
    "VideoPrism": replace(_T5, template=None, layout=None),
    "Whisper": replace(_GPT2, languages="whisper"),
    "XGLM": Family(
        _FAIRSEQ_ROLES | _PREFIX | {"extra_special_tokens": _XGLM_SPARES},
        template=("eos_token A", "eos_token A eos_token eos_token B"),
        layout=None,
    ),
    "XLMRoberta": _XLM_R,
    "XLNet": Family(
        _ANGLE_ROLES
        | _GREEDY_MASK
        | _PAD_LEFT
        | {"do_lower_case": False, "keep_accents": False}
        | {"extra_special_tokens": ("<eop>", "<eod>")},
        template=("A sep_token cls_token:2", "A sep_token B:1 sep_token:1 cls_token:2"),
        layout=Layout(keeps_extras=False),
        prepare=_QUOTES,
    ),
}

# What the other classes need that no pipeline can express.
REFUSED: dict[str, str] = {
    name: need
    for need, names in {
        "a word splitter written in Python": "BertJapanese BertLegacy Bertweet BioGpt BlenderbotSmall Clvp "
        "Cpm CpmAnt CTRL Flaubert FSMT GPTNeoXJapanese Phobert ProphetNet RoCBert RoFormer XLM",
        "text rewriting written in Python": "GPTSw3 MyT5 Siglip SpeechT5 Vits",
        "a second vocabulary that renumbers its SentencePiece model": "Bartpho M2M100 Marian Speech2Text",
        "language codes that change with each call": "PLBart SeamlessM4T",
        "inputs other than text, such as boxes, tables, entities or notes": "DPRReader LayoutLMv2 LayoutLMv3 "
        "LayoutXLM Luke MarkupLM MLuke Pop2Piano Splinter Tapas Udop",
        "a character vocabulary written in Python": "Canine Dia Esm Mgpstr Perceiver",
        "phonemes": "FastSpeech2Conformer Wav2Vec2PhonemeCTC",
        "CTC decoding written in Python": "Lasr Parakeet Wav2Vec2 Wav2Vec2CTC",
        "two tokenizers; load its question_encoder_tokenizer or generator_tokenizer subfolder": "Rag",
        "the mistral-common library": "MistralCommonBackend",
    }.items()
    for name in names.split()
}


def stem(class_name: str) -> str:
    return class_name.removesuffix("Fast").replace("Tokenizer", "")


def family_of(class_name: str) -> Family:
    return FAMILIES.get(stem(class_name), FAMILIES["PreTrained"])
