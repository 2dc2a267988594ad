// Host version of CUDA's half-precision header.
#pragma once
#include "builtins.h"

struct __half {
    _Float16 value;
    __half() = default;
    template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>> __half(T x) : value(x) {}
    operator float() const { return value; }
};
struct alignas(4) __half2 {
    __half x, y;
};
using half = __half;
using half2 = __half2;

inline half __float2half(float x) { return x; }
inline half __float2half_rn(float x) { return x; }
inline half __int2half_rn(int x) { return x; }
inline half __ushort2half_rn(unsigned short x) { return x; }
inline float __half2float(half x) { return x; }
inline unsigned short __half_as_ushort(half x) { return shim::bit_cast<unsigned short>(x); }
inline half __ushort_as_half(unsigned short x) { return shim::bit_cast<half>(x); }
inline half2 make_half2(half x, half y) { return {x, y}; }
inline half2 __halves2half2(half x, half y) { return {x, y}; }
inline half2 __half2half2(half x) { return {x, x}; }
inline half2 __float2half2_rn(float x) { return {x, x}; }
inline half2 __floats2half2_rn(float x, float y) { return {x, y}; }
inline half2 __float22half2_rn(float2 v) { return {v.x, v.y}; }
inline float2 __half22float2(half2 v) { return {v.x, v.y}; }
inline half __low2half(half2 v) { return v.x; }
inline half __high2half(half2 v) { return v.y; }
inline float __low2float(half2 v) { return v.x; }
inline float __high2float(half2 v) { return v.y; }
inline half2 __low2half2(half2 v) { return {v.x, v.x}; }
inline half2 __high2half2(half2 v) { return {v.y, v.y}; }
inline half2 __lows2half2(half2 a, half2 b) { return {a.x, b.x}; }
inline half2 __highs2half2(half2 a, half2 b) { return {a.y, b.y}; }
inline half2 __lowhigh2highlow(half2 v) { return {v.y, v.x}; }

#define SHIM_HALF_BINARY(name, result)                          \
    inline half name(half first, half second) {                 \
        float a = first, b = second;                            \
        return result;                                          \
    }                                                           \
    inline half2 name##2(half2 a, half2 b) { return {name(a.x, b.x), name(a.y, b.y)}; }
SHIM_HALF_BINARY(__hadd, a + b)
SHIM_HALF_BINARY(__hsub, a - b)
SHIM_HALF_BINARY(__hmul, a * b)
SHIM_HALF_BINARY(__hmin, min(a, b))
SHIM_HALF_BINARY(__hmax, max(a, b))

#define SHIM_HALF_OPERATOR(symbol, name)                                  \
    inline half operator symbol(half a, half b) { return name(a, b); }    \
    inline half2 operator symbol(half2 a, half2 b) { return name##2(a, b); }
SHIM_HALF_OPERATOR(+, __hadd)
SHIM_HALF_OPERATOR(-, __hsub)
SHIM_HALF_OPERATOR(*, __hmul)

inline half __hfma(half a, half b, half c) { return fmaf(a, b, c); }
inline half2 __hfma2(half2 a, half2 b, half2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }
inline half2 __hfma2_relu(half2 a, half2 b, half2 c) {
    half2 sum = __hfma2(a, b, c);
    return {float(sum.x) < 0 ? half(0) : sum.x, float(sum.y) < 0 ? half(0) : sum.y};
}
inline half2 __habs2(half2 v) { return {fabsf(v.x), fabsf(v.y)}; }
inline half2 __hneg2(half2 v) { return {-float(v.x), -float(v.y)}; }
