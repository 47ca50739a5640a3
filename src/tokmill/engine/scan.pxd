from tokmill.engine.layout cimport Size, U16Ptr, u16

cdef enum:
    # How many bytes are scanned at a time.
    BLOCK = 4096
    # Room for one entry for each of them, and for the loops that go 16 at a time.
    BLOCK_ROOM = BLOCK + 48
    BIT_WORDS = BLOCK_ROOM >> 4

ctypedef u16[BLOCK_ROOM] Positions
# One bit for each byte of a block.
ctypedef u16[BIT_WORDS] Bits

cdef Size list_bits(U16Ptr bits, Size count, U16Ptr positions) noexcept nogil
