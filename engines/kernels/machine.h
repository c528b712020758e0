// The few things that compilers spell differently, and a meter of each thread's work.
#pragma once
#include <cstdint>

#if defined(_MSC_VER)
#include <intrin.h>
inline int count_ones(uint64_t word) {
    int count = 0;
    for (; word; word &= word - 1) count++;
    return count;
}
inline int lowest_one(uint64_t word) {
    unsigned long at;
    _BitScanForward64(&at, word);
    return int(at);
}
#else
inline int count_ones(uint64_t word) { return __builtin_popcountll(word); }
inline int lowest_one(uint64_t word) { return __builtin_ctzll(word); }
#endif

#if defined(__x86_64__) || defined(_M_X64)
#if defined(_MSC_VER)
inline void read_cpuid(int leaf, int* r) { __cpuidex(r, leaf, 0); }
inline unsigned saved_registers() { return unsigned(_xgetbv(0)); }
#else
inline void read_cpuid(int leaf, int* r) {
    __asm__("cpuid" : "=a"(r[0]), "=b"(r[1]), "=c"(r[2]), "=d"(r[3]) : "a"(leaf), "c"(0));
}
inline unsigned saved_registers() {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#endif
// The processor has AVX2, BMI and POPCNT, and the operating system saves the wide registers.
inline bool supports_avx2() {
    const int basic = 1 << 23 | 1 << 27 | 1 << 28, extended = 1 << 3 | 1 << 5 | 1 << 8;
    int most[4], first[4], seventh[4];
    read_cpuid(0, most), read_cpuid(1, first), read_cpuid(7, seventh);
    return most[0] >= 7 && (first[2] & basic) == basic && (seventh[1] & extended) == extended &&
           (saved_registers() & 6) == 6;
}
#else
inline bool supports_avx2() { return false; }
#endif

// True once for about every 30 ms of work that this thread reports.
static inline bool meter_is_full(double nanoseconds) {
    static thread_local double reported = 0;
    if ((reported += nanoseconds) < 3e7) return false;
    reported = 0;
    return true;
}
