"""T5's span corruption for a whole batch. The random numbers are its own, so no library can change them."""

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.tokmill.data.layout import CharPtr, ConstIdPtr, Id, IdList, IdPtr, IdRows, WritableIdRows
from cython.cimports.tokmill.engine.layout import Size, SizePtr, U64Ptr, u64


def corrupt_rows(
    rows: IdRows,
    sentinels: IdList,
    eos: Id,
    key: u64,
    inputs: WritableIdRows,
    labels: WritableIdRows,
) -> None:
    """Fills `inputs` and `labels`, whose widths say how many ids are kept and hidden."""
    spans: Size = len(sentinels)
    kept: Size = inputs.shape[1] - spans - 1
    hidden: Size = labels.shape[1] - spans - 1
    if kept + hidden != rows.shape[1] or not 0 < spans <= min(kept, hidden):
        raise ValueError("the lengths do not add up")
    if not len(rows) == len(inputs) == len(labels):
        raise ValueError("the arrays differ in their number of rows")
    scratch = bytearray((2 * (spans + 1)) * cython.sizeof(Size) + rows.shape[1])
    kept_sizes = cython.cast(SizePtr, cython.cast(CharPtr, scratch))
    hidden_sizes: SizePtr = kept_sizes + spans + 1
    is_cut = cython.cast(CharPtr, hidden_sizes + spans + 1)
    row: Size
    span: Size
    with cython.nogil:
        for row in range(rows.shape[0]):
            split_at_random(kept, spans, kept_sizes, is_cut, cython.address(key))
            split_at_random(hidden, spans, hidden_sizes, is_cut, cython.address(key))
            source: ConstIdPtr = cython.address(rows[row, 0])
            shown: IdPtr = cython.address(inputs[row, 0])
            answer: IdPtr = cython.address(labels[row, 0])
            for span in range(spans):
                memcpy(shown, source, kept_sizes[span] * cython.sizeof(Id))
                source += kept_sizes[span]
                shown[kept_sizes[span]] = answer[0] = sentinels[span]
                shown += kept_sizes[span] + 1
                memcpy(answer + 1, source, hidden_sizes[span] * cython.sizeof(Id))
                source += hidden_sizes[span]
                answer += hidden_sizes[span] + 1
            shown[0] = answer[0] = eos


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def split_at_random(total: Size, parts: Size, sizes: SizePtr, is_cut: CharPtr, state: U64Ptr) -> cython.void:
    """Splits `total` into non-empty parts, each way equally likely. `is_cut` starts and ends as zeros."""
    gap: Size
    # Floyd's sampling of parts - 1 among the gaps 1 to total - 1.
    for gap in range(total - parts + 1, total):
        chosen: Size = 1 + random_below(gap, state)
        is_cut[gap if is_cut[chosen] else chosen] = True
    part: Size = 0
    for gap in range(1, total):
        sizes[part] = gap
        part += is_cut[gap]
        is_cut[gap] = False
    sizes[part] = total
    for part in range(parts - 1, 0, -1):
        sizes[part] -= sizes[part - 1]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def random_below(bound: u64, state: U64Ptr) -> Size:
    """SplitMix64, scaled from its top 32 bits."""
    state[0] += cython.cast(u64, 0x9E3779B97F4A7C15)
    bits: u64 = state[0]
    bits = (bits ^ bits >> 30) * cython.cast(u64, 0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> 27) * cython.cast(u64, 0x94D049BB133111EB)
    return ((bits ^ bits >> 31) >> 32) * bound >> 32
