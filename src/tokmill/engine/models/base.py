# cython: infer_types=True
"""What the models share."""

import cython
from cython.cimports.tokmill.engine.layout import Status, u32
from cython.cimports.tokmill.engine.stage import Stage

BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


@cython.cclass
class Model(Stage):
    """`joins` says where a word may be cut, and is None if nowhere. `unk_id` is -1 if there is none."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(0, check=True)
    def unknown(self) -> u32:
        # Many files name an unknown token that they lack and never need.
        if self.unk_id < 0:
            self.refuse_unknown()
        return self.unk_id

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def refuse_unknown(self) -> Status:
        lacking = f"its unknown token {self.unk_name!r}" if self.unk_name else "an unknown token"
        raise ValueError(f"the text has characters outside the vocabulary, which lacks {lacking}")
