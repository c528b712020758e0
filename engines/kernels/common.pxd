# What all kernels share: types, the numbers of numbers.h, interrupts and random draws.
#
# Kernels run without the GIL, and without bounds checks. A procedure returns `Status`, by which
# Cython passes on an exception: an interrupt, a refusal, or a lack of memory. What needs
# Python is a function of its own, since one with a `with gil` block takes the GIL on every call.

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint64_t

ctypedef Py_ssize_t Index
ctypedef int Status
ctypedef uint64_t Word

ctypedef const double[::1] Floats
ctypedef const int64_t[::1] Ints
ctypedef const int32_t[::1] Ints32
ctypedef double[::1] OutFloats
ctypedef int64_t[::1] OutInts

# A cell of a table: its state's position, or -1.
ctypedef fused Code:
    int16_t
    int32_t

cdef enum:
    NONE = -1
    LANES = 16

cdef extern from "machine.h" nogil:
    int count_ones(Word)
    int lowest_one(Word)
    bint supports_avx2()
    bint meter_is_full(double)

cdef extern from "numbers.h" nogil:
    cdef cppclass Extended "Extended<1>":
        int lanes()
        void put(int, double)
        void fill(double)
        Extended at(int)
        double get(int)
        double log(int)
        bint is_exact(int)
        double sum()
        Extended operator*(Extended)
        Extended operator*(double)
        Extended operator+(Extended)
        Extended larger(Extended)
        Extended inverse()

    cdef cppclass ExtendedLanes "Extended<16>":
        int lanes()
        void put(int, double)
        void fill(double)
        Extended at(int)
        double get(int)
        double log(int)
        bint is_exact(int)
        double sum()
        ExtendedLanes operator*(ExtendedLanes)
        ExtendedLanes operator*(double)
        ExtendedLanes operator+(ExtendedLanes)
        ExtendedLanes larger(ExtendedLanes)
        ExtendedLanes inverse()

    cdef cppclass Plain "Plain<1>":
        int lanes()
        void put(int, double)
        void fill(double)
        Extended at(int)
        double get(int)
        double log(int)
        bint is_exact(int)
        double sum()
        Plain operator*(Plain)
        Plain operator*(double)
        Plain operator+(Plain)
        Plain larger(Plain)
        Plain inverse()

    cdef cppclass PlainLanes "Plain<16>":
        int lanes()
        void put(int, double)
        void fill(double)
        Extended at(int)
        double get(int)
        double log(int)
        bint is_exact(int)
        double sum()
        double largest()
        PlainLanes operator*(PlainLanes)
        PlainLanes operator*(double)
        PlainLanes operator+(PlainLanes)
        PlainLanes operator-(double)
        PlainLanes larger(PlainLanes)
        PlainLanes inverse()
        PlainLanes exp()

    cdef cppclass Bytes:
        void clear()
        void add(const uint8_t*)
        void store(uint8_t*)

ctypedef fused Scalar:
    Plain
    Extended

ctypedef fused Number:
    Plain
    Extended
    PlainLanes
    ExtendedLanes


cdef inline Scalar* numbers_like(Scalar* example, void* memory) noexcept nogil:
    return <Scalar*>memory


cdef inline Status check_interrupt() except -1 with gil:
    from pgmio.core import machine
    machine.check_interrupt()
    return 0


# Every loop that can run long reports its work here, roughly. Now and then that calls into
# Python, where signal handlers run and a thread learns that its work is no longer wanted.
cdef inline Status checkpoint(double nanoseconds) except -1 nogil:
    return check_interrupt() if meter_is_full(nanoseconds) else 0


# The output function of SplitMix64 (Steele, Lea and Flood 2014).
cdef inline Word mix(Word x) noexcept nogil:
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


# A draw in [0, 1). Each row has a stream of its own, so chunks and threads change nothing.
cdef inline double uniform(Word seed, Word row, Word draw) noexcept nogil:
    cdef Word step = 0x9E3779B97F4A7C15ULL
    cdef Word stream = mix(mix(seed + step) + row * step)
    return (mix(stream + (draw + 1) * step) >> 11) / 9007199254740992.0
