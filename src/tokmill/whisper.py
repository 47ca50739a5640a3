"""What Whisper's tokenizer leaves out when it decodes."""

import re
from collections.abc import Iterable
from typing import Any

from tokmill.engine.decoding.decoder import Decoder
from tokmill.engine.engine import Engine
from tokmill.lookups import plain_ids


class _Filter:
    """Follows one row. Drops timestamps and, with `skip_special`, a prompt before the transcript."""

    def __init__(self, decoder: "TranscriptDecoder", skip_special: bool) -> None:
        self._decoder, self._may_open_prompt, self._in_prompt = decoder, skip_special, False

    def keeps(self, id: int) -> bool:
        opens_prompt = self._may_open_prompt and id == self._decoder.prompt_id
        self._in_prompt = (self._in_prompt or opens_prompt) and id != self._decoder.transcript_id
        self._may_open_prompt = False
        return not self._in_prompt and id not in self._decoder.timestamp_ids

    def apply(self, ids: Any) -> list[int]:
        return list(filter(self.keeps, plain_ids(ids)))


class _Stream:
    def __init__(self, stream: Any, row_filter: _Filter) -> None:
        self._stream, self._filter, self.finish = stream, row_filter, stream.finish

    def step(self, token_id: int) -> str:
        return self._stream.step(token_id) if self._filter.keeps(int(token_id)) else ""


class TranscriptDecoder(Decoder):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine.pipeline, engine.vocabulary)
        self.prompt_id = engine.vocabulary.id_of("<|startofprev|>")
        self.transcript_id = engine.vocabulary.id_of("<|startoftranscript|>")
        added = engine.pipeline.added_tokens.items()
        self.timestamp_ids = {id for id, token in added if re.fullmatch(r"<\|\d+\.\d+\|>", token.content)}

    def decode(self, ids: Iterable[int], skip_special: bool, clean_up: bool) -> str:
        return super().decode(_Filter(self, skip_special).apply(ids), skip_special, clean_up)

    def decode_rows(self, rows: Iterable[Iterable[int]], skip_special: bool, clean_up: bool) -> list[str]:
        return [self.decode(ids, skip_special, clean_up) for ids in rows]

    def stream(self, prompt_ids: Iterable[int], skip_special: bool, clean_up: bool) -> Any:
        row_filter = _Filter(self, skip_special)
        return _Stream(super().stream(row_filter.apply(prompt_ids), skip_special, clean_up), row_filter)
