// Host versions of what CUDA C++ offers without an include: qualifiers, vectors, warp functions, atomics, maths.
#pragma once
#include <math.h>

#include <type_traits>

#include "entry.h"

#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __noinline__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __builtin_assume(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static
#define __CUDA_ARCH__ 900

#define SHIM_VECTORS(name, T)                                                  \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                         \
    struct name##3 { T x, y, z; };                                             \
    struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                 \
    inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }         \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
SHIM_VECTORS(char, signed char)
SHIM_VECTORS(uchar, unsigned char)
SHIM_VECTORS(short, short)
SHIM_VECTORS(ushort, unsigned short)
SHIM_VECTORS(int, int)
SHIM_VECTORS(uint, unsigned)
SHIM_VECTORS(longlong, long long)
SHIM_VECTORS(ulonglong, unsigned long long)
SHIM_VECTORS(float, float)
SHIM_VECTORS(double, double)

namespace shim {

template <class To, class From> To bit_cast(const From& from) { return __builtin_bit_cast(To, from); }

// Keeps an argument out of template deduction, so that it converts as it would for CUDA's overloads.
template <class T> using Converted = std::common_type_t<T>;

template <class T> T shuffle(unsigned mask, T value, int source) {
    struct Lane { T value, result; int source; } mine{value, value, source};
    warp_operation(mask, &mine, [](void* const* lanes) {
        for (int i = 0; i < warpSize; i++) {
            Lane* lane = (Lane*)lanes[i];
            if (!lane) continue;
            if (lanes[lane->source]) lane->result = ((Lane*)lanes[lane->source])->value;
            else std::memset((void*)&lane->result, 0xff, sizeof(T));  // Undefined on a GPU.
        }
    });
    return mine.result;
}

// Gives `visit` the number and the value of every lane in the mask.
template <class T, class Visit> void visit_lanes(unsigned mask, T value, Visit visit) {
    struct Lane { T value; Visit& visit; } mine{value, visit};
    warp_operation(mask, &mine, [](void* const* lanes) {
        for (int i = 0; i < warpSize; i++)
            for (int j = 0; lanes[i] && j < warpSize; j++)
                if (lanes[j]) ((Lane*)lanes[i])->visit(j, ((Lane*)lanes[j])->value);
    });
}

template <class T> T saturate(double value) {
    constexpr double limit = double(1ull << (8 * sizeof(T) - 1)) * (std::is_signed_v<T> ? 1 : 2);
    constexpr T highest = T(~0ull >> (64 - 8 * sizeof(T) + std::is_signed_v<T>));
    return value != value ? 0 : value >= limit ? highest : T(std::max(value, std::is_signed_v<T> ? -limit : 0.0));
}

// Hides a value from the optimiser, which would otherwise fuse it into a multiply-add.
template <class T> T rounded(T value) { return *(volatile T*)&value; }

}  // namespace shim

inline void __syncthreads() { shim::barrier(false); }
inline int __syncthreads_count(int vote) { return shim::barrier(vote); }
inline int __syncthreads_or(int vote) { return shim::barrier(vote) != 0; }
inline int __syncthreads_and(int vote) { return shim::barrier(!vote) == 0; }
inline void __syncwarp(unsigned mask = shim::ALL_LANES) { shim::warp_operation(mask, &mask, [](void* const*) {}); }
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __trap() { shim::fail("__trap() was called"); }

template <class T> T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
    return shim::shuffle(mask, value, (shim::lane() & -width) | (source & (width - 1)));
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize) {
    int source = shim::lane() ^ bits;
    return shim::shuffle(mask, value, source / width > shim::lane() / width ? shim::lane() : source);
}
template <class T> T __shfl_down_sync(unsigned mask, T value, int delta, int width = warpSize) {
    return shim::shuffle(mask, value, shim::lane() + (shim::lane() % width + delta < width ? delta : 0));
}
template <class T> T __shfl_up_sync(unsigned mask, T value, int delta, int width = warpSize) {
    return shim::shuffle(mask, value, shim::lane() - (shim::lane() % width >= delta ? delta : 0));
}
inline unsigned __ballot_sync(unsigned mask, int vote) {
    struct Lane { bool vote; unsigned result; } mine{vote != 0, 0};
    shim::warp_operation(mask, &mine, [](void* const* lanes) {
        unsigned votes = 0;
        for (int i = 0; i < warpSize; i++) votes |= unsigned(lanes[i] && ((Lane*)lanes[i])->vote) << i;
        for (int i = 0; i < warpSize; i++)
            if (lanes[i]) ((Lane*)lanes[i])->result = votes;
    });
    return mine.result;
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
template <class T> unsigned __match_any_sync(unsigned mask, T value) {
    unsigned equal = 0;
    shim::visit_lanes(mask, value, [&](int lane, T other) { equal |= unsigned(other == value) << lane; });
    return equal;
}

template <class A, class B, class T = std::common_type_t<A, B>> constexpr T min(A a, B b) {
    return b != b || T(a) < T(b) ? a : b;
}
template <class A, class B, class T = std::common_type_t<A, B>> constexpr T max(A a, B b) {
    return b != b || T(a) > T(b) ? a : b;
}

#define SHIM_REDUCE(name, start, step)                                  \
    template <class T> T __reduce_##name##_sync(unsigned mask, T value) { \
        T total = start;                                                \
        shim::visit_lanes(mask, value, [&](int, T x) { total = step; }); \
        return total;                                                   \
    }
SHIM_REDUCE(add, 0, total + x)
SHIM_REDUCE(min, value, min(total, x))
SHIM_REDUCE(max, value, max(total, x))
SHIM_REDUCE(or, value, total | x)
SHIM_REDUCE(and, value, total & x)

// Fibers are never preempted, so a plain update is atomic.
#define SHIM_ATOMIC(name, updated)                                      \
    template <class T> T atomic##name(T* address, shim::Converted<T> x) { \
        T old = *address;                                               \
        *address = updated;                                             \
        return old;                                                     \
    }
SHIM_ATOMIC(Add, old + x)
SHIM_ATOMIC(Sub, old - x)
SHIM_ATOMIC(Min, min(old, x))
SHIM_ATOMIC(Max, max(old, x))
SHIM_ATOMIC(And, old & x)
SHIM_ATOMIC(Or, old | x)
SHIM_ATOMIC(Xor, old ^ x)
SHIM_ATOMIC(Exch, x)
SHIM_ATOMIC(Inc, old >= x ? 0 : old + 1)
template <class T> T atomicCAS(T* address, shim::Converted<T> expected, shim::Converted<T> x) {
    return atomicExch(address, *address == expected ? x : *address);
}

template <class T> T __ldg(const T* address) { return *address; }
template <class T> T __ldcs(const T* address) { return *address; }
template <class T> T __ldcg(const T* address) { return *address; }
template <class T> void __stcs(T* address, shim::Converted<T> value) { *address = value; }
template <class T> void __stcg(T* address, shim::Converted<T> value) { *address = value; }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __dp4a(int a, int b, int sum) {
    for (int shift = 0; shift < 32; shift += 8) sum += (signed char)(a >> shift) * (signed char)(b >> shift);
    return sum;
}
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
    return ((unsigned long long)high << 32 | low) << shift % 32 >> 32;
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    unsigned long long bytes = (unsigned long long)high << 32 | low;
    unsigned result = 0;
    for (int i = 0; i < 4; i++) result |= unsigned(bytes >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
    return result;
}

inline int __float_as_int(float x) { return shim::bit_cast<int>(x); }
inline unsigned __float_as_uint(float x) { return shim::bit_cast<unsigned>(x); }
inline float __int_as_float(int x) { return shim::bit_cast<float>(x); }
inline float __uint_as_float(unsigned x) { return shim::bit_cast<float>(x); }
inline long long __double_as_longlong(double x) { return shim::bit_cast<long long>(x); }
inline double __longlong_as_double(long long x) { return shim::bit_cast<double>(x); }

#define SHIM_CONVERSIONS(name, From, To)                                      \
    inline To name##_rn(From x) { return shim::saturate<To>(nearbyint(x)); }  \
    inline To name##_rz(From x) { return shim::saturate<To>(trunc(x)); }      \
    inline To name##_rd(From x) { return shim::saturate<To>(floor(x)); }      \
    inline To name##_ru(From x) { return shim::saturate<To>(ceil(x)); }
SHIM_CONVERSIONS(__float2int, float, int)
SHIM_CONVERSIONS(__float2uint, float, unsigned)
SHIM_CONVERSIONS(__float2ll, float, long long)
SHIM_CONVERSIONS(__float2ull, float, unsigned long long)
SHIM_CONVERSIONS(__double2int, double, int)
SHIM_CONVERSIONS(__double2ll, double, long long)
inline float __int2float_rn(int x) { return x; }
inline float __ll2float_rn(long long x) { return x; }

inline float __fadd_rn(float a, float b) { return shim::rounded(a) + shim::rounded(b); }
inline float __fsub_rn(float a, float b) { return shim::rounded(a) - shim::rounded(b); }
inline float __fmul_rn(float a, float b) { return shim::rounded(a * b); }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fdividef(float a, float b) { return a / b; }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __frsqrt_rn(float x) { return 1 / sqrt(double(x)); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
// Macros, because the C library declares these names without exporting them.
#define __expf expf
#define __exp2f exp2f
#define __logf logf
#define __log2f log2f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __sincosf sincosf
