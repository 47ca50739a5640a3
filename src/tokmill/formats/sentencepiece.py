"""Turns a SentencePiece model into a pipeline that gives the same ids."""

from itertools import groupby
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from tokmill.formats.families import Layout
from tokmill.formats.files import FETCH_AGAIN
from tokmill.spec import Pipeline, decoders, normalizers, pre_tokenizers
from tokmill.spec.component import Pattern, PrependScheme
from tokmill.spec.models import BPE, Unigram

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
_UNIGRAM, _BPE = 1, 2
_LONGEST_PIECE = 8000
_ALL_SPACES = 1 << 20

# A piece's text, score and type.
Piece = tuple[str, float, int]

# The part of sentencepiece_model.proto that matters here: (name, number, type, default).
_MESSAGES: dict[str, list[tuple[str, int, str, str | None]]] = {
    "Piece": [("piece", 1, "bytes", None), ("score", 2, "float", None), ("type", 3, "int32", "1")],
    "Trainer": [
        ("model_type", 3, "int32", "1"),
        ("treat_whitespace_as_suffix", 24, "bool", None),
        ("byte_fallback", 35, "bool", None),
        ("bos_piece", 46, "bytes", "<s>"),
        ("eos_piece", 47, "bytes", "</s>"),
    ],
    "Normalizer": [
        ("name", 1, "bytes", None),
        ("precompiled_charsmap", 2, "bytes", None),
        ("add_dummy_prefix", 3, "bool", "true"),
        ("remove_extra_whitespaces", 4, "bool", "true"),
        ("escape_whitespaces", 5, "bool", "true"),
    ],
    "Model": [
        ("pieces", 1, "Piece", None),
        ("trainer", 2, "Trainer", None),
        ("normalizer", 3, "Normalizer", None),
        ("denormalizer", 5, "Normalizer", None),
    ],
}


def _model_class() -> Any:
    """Built in a private pool, because generated modules for this format clash with each other."""
    field_type = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sentencepiece.proto")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, number, kind, default in fields:
            label = field_type.LABEL_REPEATED if name == "pieces" else field_type.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label, default_value=default)
            if kind in _MESSAGES:
                field.type, field.type_name = field_type.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field_type, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))


_Model = _model_class()


class SentencePieceModel:
    def __init__(self, data: bytes) -> None:
        if data.split(b"\n", 1)[0].rstrip().endswith(b"== 0"):
            raise ValueError(
                "it is a tiktoken file, which has no split pattern. Use the model's tokenizer.json"
            )
        try:
            self._proto = proto = _Model.FromString(data)
        except DecodeError:
            raise ValueError(f"it is cut short, or not a SentencePiece model. {FETCH_AGAIN}") from None
        # The normalizer comes after the pieces, so a file that ends between two of them has none.
        if not proto.pieces or not proto.HasField("normalizer"):
            raise ValueError(
                f"the SentencePiece model is cut short after {len(proto.pieces):,} pieces. {FETCH_AGAIN}"
            )
        if proto.trainer.model_type not in (_UNIGRAM, _BPE):
            raise ValueError("only Unigram and BPE SentencePiece models are supported, not word or char ones")
        if proto.denormalizer.precompiled_charsmap:
            raise ValueError("SentencePiece denormalization rules are not supported")
        self.pieces: list[Piece] = [(piece.piece.decode(), piece.score, piece.type) for piece in proto.pieces]
        if not all(
            0 < len(text) < _LONGEST_PIECE and NORMAL <= kind <= BYTE for text, _, kind in self.pieces
        ):
            raise ValueError("a piece is empty, too long or of an unknown type")
        if len({text for text, _, _ in self.pieces}) != len(self.pieces):
            raise ValueError("a piece occurs twice")
        if len(self.of_type(UNKNOWN)) != 1:
            raise ValueError("a SentencePiece model must have exactly one unknown piece")

    def of_type(self, wanted: int) -> list[str]:
        return [text for text, _, kind in self.pieces if kind == wanted]

    def roles(self) -> dict[str, str]:
        trainer, controls = self._proto.trainer, self.of_type(CONTROL)
        ends = {"bos_token": trainer.bos_piece.decode(), "eos_token": trainer.eos_piece.decode()}
        return {role: text for role, text in ends.items() if text in controls} | {
            "unk_token": self.of_type(UNKNOWN)[0]
        }

    def renumber(self, layout: Layout) -> None:
        if any(kind == NORMAL for _, _, kind in self.pieces[: layout.skip]):
            raise ValueError(
                f"its tokenizer class expects the first {layout.skip} pieces to be special, and they are not"
            )
        unknown = self.of_type(UNKNOWN)[0]
        before, after = (
            [(text, 0.0, UNKNOWN if text == unknown else CONTROL) for text in texts]
            for texts in (layout.before, layout.after)
        )
        self.pieces = before + self.pieces[layout.skip :] + after
        if not self.of_type(UNKNOWN):
            raise ValueError(f"its tokenizer class expects the unknown piece to be <unk>, not {unknown}")

    def rename(self, names: dict[int, str]) -> None:
        """Gives spare pieces the names that a config declares for their ids."""
        taken = {text for text, _, _ in self.pieces}
        for id, name in names.items():
            if id < len(self.pieces) and name and name not in taken:
                self.pieces[id] = (name, *self.pieces[id][1:])
                taken.add(name)

    def pipeline(self, scheme: PrependScheme) -> Pipeline:
        """`scheme` says which of the stretches between added tokens get the dummy prefix."""
        is_unigram = self._proto.trainer.model_type == _UNIGRAM
        model = self._unigram() if is_unigram else self._bpe()
        return Pipeline(model, {}, *self._text_steps(scheme, is_unigram), (), self._decoders(scheme))

    def charsmap(self) -> tuple[normalizers.Normalizer, ...]:
        charsmap = self._proto.normalizer.precompiled_charsmap
        return (normalizers.Precompiled(charsmap, tuple(self.of_type(USER_DEFINED))),) if charsmap else ()

    def _unigram(self) -> Unigram:
        lowest = min((score for _, score, kind in self.pieces if kind == NORMAL), default=0.0)
        vocab = []
        for text, score, kind in self.pieces:
            if kind == USER_DEFINED:
                score = 0.1 * (len(text.encode()) - 1)
            elif kind != NORMAL:
                # The unknown piece scores below the lowest of all, and only normal pieces may set that.
                score = max(score, lowest)
            vocab.append((text, score))
        kinds = [kind for _, _, kind in self.pieces]
        hidden = tuple(id for id, kind in enumerate(kinds) if kind in (CONTROL, UNUSED))
        return Unigram(vocab, kinds.index(UNKNOWN), self._proto.trainer.byte_fallback, hidden)

    def _bpe(self) -> BPE:
        """SentencePiece joins any two symbols that spell a piece, best score first."""
        atoms = self.of_type(USER_DEFINED)
        vocab = {text: id for id, (text, _, _) in enumerate(self.pieces)}
        mergeable = sorted(
            (piece for piece in self.pieces if piece[2] in (NORMAL, UNUSED)), key=lambda piece: -piece[1]
        )
        symbols = {text for text, _, _ in mergeable}
        merges: list[str | tuple[str, str]] = []
        ranks = []
        for rank, (_, tied) in enumerate(groupby(mergeable, key=lambda piece: piece[1])):
            for text, _, kind in tied:
                for cut in range(1, len(text)):
                    left, right = text[:cut], text[cut:]
                    if not (left in symbols or (cut == 1 and left not in vocab)):
                        continue
                    if not (right in symbols or (len(right) == 1 and right not in vocab)):
                        continue
                    if kind == UNUSED:
                        raise ValueError(
                            f"BPE merges through an unused piece, such as {text!r}, are not supported"
                        )
                    if left not in vocab or right not in vocab:
                        raise ValueError(f"the BPE piece {text!r} has a character that is no piece itself")
                    merges.append((left, right))
                    ranks.append(rank)
        return BPE(
            vocab,
            merges,
            unk_token=self.of_type(UNKNOWN)[0],
            fuse_unk=True,
            byte_fallback=self._proto.trainer.byte_fallback,
            ranks=tuple(ranks),
            atoms=tuple(atoms),
        )

    def _text_steps(
        self, scheme: PrependScheme, is_unigram: bool
    ) -> tuple[tuple[normalizers.Normalizer, ...], tuple[pre_tokenizers.PreTokenizer, ...]]:
        flags = self._proto.normalizer
        mark = "▁" if flags.escape_whitespaces else " "
        scheme = scheme if flags.add_dummy_prefix else "never"
        as_suffix = self._proto.trainer.treat_whitespace_as_suffix
        # These charsmaps turn a literal ▁ into a space, so that only spaces are left to think of.
        only_spaces = mark == " " or (flags.name.startswith(b"nmt_") and flags.precompiled_charsmap)
        words = (text for text, _, kind in self.pieces if kind in (NORMAL, USER_DEFINED))
        # Words can be solved one by one where no piece, and no run of unknown characters, spans two.
        splits = is_unigram and mark in self.of_type(NORMAL) and not any(mark in text[1:] for text in words)
        escape = pre_tokenizers.Metaspace(mark, "never", splits)

        steps = list(self.charsmap())
        if flags.remove_extra_whitespaces:
            steps += [_replace(" {2,}", " "), _replace(r" +\z" if only_spaces else r"[ ▁]+\z", "")]
            if scheme != "never" and not as_suffix and (only_spaces or scheme == "first"):
                return tuple(steps), (pre_tokenizers.Metaspace(mark, scheme, splits),)
            steps.append(_replace(r"\A +", ""))
        if scheme == "never":
            return tuple(steps), (escape,)
        if scheme == "first" and mark != " " and not as_suffix:
            # A Metaspace gives no prefix to text that starts with its mark. With spaces gone, none does.
            prefix = pre_tokenizers.Metaspace(" ", "first", split=False)
            return (*steps, normalizers.Replace(Pattern(" "), mark)), (prefix, escape)
        # Where spaces are kept, text that the charsmap deletes whole still gets its dummy space.
        dummy = _replace(r"(?<=[\s\S])\z", " ") if as_suffix else normalizers.Prepend(" ")
        steps.insert(len(steps) if flags.remove_extra_whitespaces else 0, dummy)
        return tuple(steps), (escape,)

    def _decoders(self, scheme: PrependScheme) -> tuple[decoders.Decoder, ...]:
        steps: list[decoders.Decoder] = [decoders.Replace(Pattern("▁"), " "), decoders.Fuse()]
        flags = self._proto.normalizer
        if flags.remove_extra_whitespaces:
            steps.append(decoders.Strip(" ", _ALL_SPACES, 0))
        elif flags.add_dummy_prefix and scheme != "never":
            steps.append(decoders.Strip(" ", 1, 0))
        return tuple(steps)


def _replace(regex: str, content: str) -> normalizers.Replace:
    return normalizers.Replace(Pattern(regex=regex), content)
