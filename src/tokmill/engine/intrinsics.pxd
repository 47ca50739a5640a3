# What Python cannot say: unaligned loads, atomics, vectors and hints, and the steps that must inline across modules.
# Multi-byte loads assume a little-endian machine.

from libc.string cimport memcpy

from tokmill.engine.layout cimport BytePtr, NodePtr, PiecePtr, Size, U32Ptr, U64Ptr, u8, u16, u32, u64

cdef extern from * nogil:
    """
    #if defined(__GNUC__)
    #define tm_prefetch(p) __builtin_prefetch(p)
    #define tm_lowest_bit(bits) __builtin_ctz(bits)
    #define tm_load(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
    #define tm_store(p, v) __atomic_store_n(p, v, __ATOMIC_RELEASE)
    #define tm_add(p, v) __atomic_fetch_add(p, v, __ATOMIC_ACQ_REL)
    #define tm_swap_if(p, old, v) __sync_bool_compare_and_swap(p, old, v)
    #else
    #include <intrin.h>
    #define tm_prefetch(p) ((void)0)
    static inline int tm_lowest_bit(unsigned long bits) { _BitScanForward(&bits, bits); return bits; }
    #define tm_load(p) ((uint64_t)_InterlockedOr64((volatile __int64*)(p), 0))
    #define tm_store(p, v) ((void)_InterlockedExchange64((volatile __int64*)(p), v))
    #define tm_add(p, v) ((uint64_t)_InterlockedExchangeAdd64((volatile __int64*)(p), v))
    #define tm_swap_if(p, old, v) (_InterlockedCompareExchange64((volatile __int64*)(p), v, old) == (__int64)(old))
    #endif
    #if defined(__SSE2__) || defined(_M_X64)
    #include <emmintrin.h>
    static inline uint32_t tm_bits_at(const uint8_t* p, int bit) {
        return _mm_movemask_epi8(_mm_slli_epi16(_mm_loadu_si128((const __m128i*)p), 7 - bit));
    }
    static inline uint32_t tm_bits_within(const uint8_t* p, uint8_t first, uint8_t last) {
        __m128i above = _mm_sub_epi8(_mm_loadu_si128((const __m128i*)p), _mm_set1_epi8(first));
        return _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_min_epu8(above, _mm_set1_epi8(last - first)), above));
    }
    static inline uint32_t tm_greatest(const uint32_t* p) {
        const __m128* v = (const __m128*)p;
        __m128 m = _mm_max_ps(_mm_max_ps(_mm_max_ps(v[0], v[1]), _mm_max_ps(v[2], v[3])),
                              _mm_max_ps(_mm_max_ps(v[4], v[5]), _mm_max_ps(v[6], v[7])));
        m = _mm_max_ps(m, _mm_movehl_ps(m, m));
        return _mm_cvtsi128_si32(_mm_castps_si128(_mm_max_ss(m, _mm_shuffle_ps(m, m, 1))));
    }
    #else
    static inline uint32_t tm_bits_at(const uint8_t* p, int bit) {
        uint64_t half[2];
        memcpy(half, p, 16);
        for (int i = 0; i < 2; i++) half[i] = (half[i] >> bit & 0x0101010101010101) * 0x0102040810204080 >> 56;
        return (uint32_t)(half[0] | half[1] << 8);
    }
    static inline uint32_t tm_bits_within(const uint8_t* p, uint8_t first, uint8_t last) {
        uint8_t within[16];
        for (int i = 0; i < 16; i++) within[i] = (uint8_t)(p[i] - first) <= (uint8_t)(last - first);
        return tm_bits_at(within, 0);
    }
    static inline uint32_t tm_greatest(const uint32_t* p) {
        uint32_t most = 0;
        for (int i = 0; i < 32; i++) most = p[i] > most ? p[i] : most;
        return most;
    }
    #endif
    static const uint8_t tm_code_shifts[16] = {18, 18, 18, 18, 18, 18, 18, 18, 0, 0, 0, 0, 12, 12, 6, 0};
    static const uint32_t tm_code_masks[16] = {127, 127, 127, 127, 127, 127, 127, 127, 0, 0, 0, 0, 0x7FF, 0x7FF, 0xFFFF, 0x1FFFFF};
    #if defined(__linux__)
    #include <sys/mman.h>
    #define tm_huge(p, n, on) ((void)madvise( (char*)(p) - ((size_t)(p) & 4095), (n) + ((size_t)(p) & 4095), (on) ? MADV_HUGEPAGE : MADV_NOHUGEPAGE))
    #define tm_populate(p, n) ((void)madvise( (char*)(p) - ((size_t)(p) & 4095), (n) + ((size_t)(p) & 4095), 23 /* MADV_POPULATE_WRITE */))
    #else
    #define tm_huge(p, n, on) ((void)0)
    #define tm_populate(p, n) ((void)0)
    #endif
    """
    void prefetch "tm_prefetch"(const void* address)
    Size lowest_bit "tm_lowest_bit"(u32 bits)
    u64 atomic_load "tm_load"(U64Ptr address)
    void atomic_store "tm_store"(U64Ptr address, u64 value)
    u64 atomic_add "tm_add"(U64Ptr address, u64 amount)
    bint atomic_swap_if "tm_swap_if"(U64Ptr address, u64 expected, u64 value)
    # One bit for each of 16 bytes: its own bit of that number, or whether it lies in a range, which may wrap round.
    u32 bits_at "tm_bits_at"(BytePtr data, int bit)
    u32 bits_within "tm_bits_within"(BytePtr data, u8 first, u8 last)
    # Of 32 numbers below 2**30, aligned to 16 bytes. They are compared as floats, so any below 2**23 may count as 0.
    u32 greatest "tm_greatest"(U32Ptr numbers)
    # By the high half of a character's first byte: how to get its code point from the bits of four bytes.
    const u8[16] CODE_SHIFTS "tm_code_shifts"
    const u32[16] CODE_MASKS "tm_code_masks"
    void populate "tm_populate"(void* address, size_t size)
    void advise_huge_pages "tm_huge"(void* address, size_t size, bint wanted)

cdef extern from "Python.h":
    bint is_ascii "PyUnicode_IS_ASCII"(object text)
    void untrack "PyObject_GC_UnTrack"(object container)

cdef extern from "pythread.h" nogil:
    int wait_for_lock "PyThread_acquire_lock_timed"(void* lock, long long microseconds, int interruptible)


cdef inline u16 load16(const void* address) noexcept nogil:
    cdef u16 value
    memcpy(&value, address, 2)
    return value


cdef inline u64 load64(const void* address) noexcept nogil:
    cdef u64 value
    memcpy(&value, address, 8)
    return value


cdef inline void store64(void* address, u64 value) noexcept nogil:
    memcpy(address, &value, 8)


# Where `size` is small, it reads and writes up to 32 bytes, which is quicker than a call.
cdef inline void copy_over(BytePtr out, BytePtr data, Size size) noexcept nogil:
    if size <= 32:
        memcpy(out, data, 32)
    else:
        memcpy(out, data, size)


# A hash of at least one byte. It may read 7 past the end.
cdef inline u64 digest(BytePtr text, Size size) noexcept nogil:
    cdef u64 mixed = size
    while size > 8:
        mixed = (mixed ^ mixed >> 29 ^ load64(text)) * 0x9E3779B97F4A7C15ULL
        text, size = text + 8, size - 8
    mixed = (mixed ^ mixed >> 29 ^ load64(text) << (64 - 8 * size) >> (64 - 8 * size)) * 0x9E3779B97F4A7C15ULL
    return (mixed ^ mixed >> 32) * 0xC2B2AE3D27D4EB4FULL


cdef inline Size char_size(u8 lead) noexcept nogil:
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


cdef inline u32 char_at(BytePtr at) noexcept nogil:
    if at[0] < 0x80:
        return at[0]
    if at[0] < 0xE0:
        return (at[0] & 0x1F) << 6 | at[1] & 0x3F
    if at[0] < 0xF0:
        return (at[0] & 0x0F) << 12 | (at[1] & 0x3F) << 6 | at[2] & 0x3F
    return (at[0] & 0x07) << 18 | (at[1] & 0x3F) << 12 | (at[2] & 0x3F) << 6 | at[3] & 0x3F


# The same without a branch, for text whose characters vary in size. It reads four bytes.
cdef inline u32 mixed_char_at(BytePtr at) noexcept nogil:
    cdef u32 bits = at[0] << 18 | (at[1] & 0x3F) << 12 | (at[2] & 0x3F) << 6 | at[3] & 0x3F
    return bits >> CODE_SHIFTS[at[0] >> 4] & CODE_MASKS[at[0] >> 4]


cdef inline Size char_before(BytePtr data, Size position) noexcept nogil:
    position -= 1
    while data[position] & 0xC0 == 0x80:
        position -= 1
    return position


# Passes the characters that have one of the kinds in `mask` or, unless `wanted`, none of them.
cdef inline Size skip_chars(PiecePtr piece, Size position, BytePtr kinds, u8 mask, bint wanted) noexcept nogil:
    cdef BytePtr data = piece.data
    while position < piece.size:
        if data[position] < 0x80:
            if (kinds[data[position]] & mask != 0) != wanted:
                break
            position += 1
        elif (kinds[char_at(data + position)] & mask != 0) == wanted:
            position += char_size(data[position])
        else:
            break
    return position


# The child of a trie's node, or 0.
cdef inline u32 child_of(NodePtr nodes, u32 node, u8 byte) noexcept nogil:
    cdef u32 child = nodes[node].base ^ byte
    return child if nodes[child].parent == node else 0
