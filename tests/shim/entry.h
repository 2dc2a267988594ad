// What ctypes calls: a kernel's parameter types, and its launch.
#pragma once
#include <cstdio>
#include <string>
#include <type_traits>
#include <utility>
#ifdef __SSE3__
#include <pmmintrin.h>
#endif

#include "fibers.h"

namespace shim {

inline void** arguments;

// NumPy's kind and size, such as "f4" or "i8"; "*" for a pointer and "V" for a struct.
template <class T> std::string type_code() {
    if (std::is_pointer_v<T>) return "*";
    return (std::is_floating_point_v<T> ? "f" : std::is_integral_v<T> ? "i" : "V") + std::to_string(sizeof(T));
}

template <class... P> const char* signature(void (*)(P...)) {
    static const std::string codes = (std::string() + ... + (type_code<P>() + " "));
    return codes.c_str();
}

template <class... P, size_t... I> void call(void (*kernel)(P...), std::index_sequence<I...>) {
    kernel(*static_cast<P*>(arguments[I])...);
}
template <class... P> void call(void (*kernel)(P...)) { call(kernel, std::index_sequence_for<P...>{}); }

inline const char* launch(void (*thread)(), const dim3* sizes, size_t shared_bytes, void** values, bool reversed) {
    run_thread = thread, gridDim = sizes[0], blockDim = sizes[1], arguments = values;
#ifdef __SSE3__
    // CuPy compiles with -ftz=true.
    unsigned saved = _mm_getcsr();
    _mm_setcsr(saved | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#endif
    const char* result = run_grid(shared_bytes, reversed);
#ifdef __SSE3__
    _mm_setcsr(saved);
#endif
    return result;
}

struct SourceLocation {
    const char* file;
    unsigned line;
};

inline void fail_at(const SourceLocation* where, const char* problem) {
    static char message[512];
    std::snprintf(message, sizeof message, "%s:%u: %s", where->file, where->line, problem);
    fail(message);
}

}  // namespace shim

// -fsanitize=alignment,bounds calls these, which turns two faults of a real GPU into Python exceptions.
extern "C" void __ubsan_handle_type_mismatch_v1(void* where, void*) {
    shim::fail_at((shim::SourceLocation*)where, "misaligned address");
}
extern "C" void __ubsan_handle_out_of_bounds(void* where, void*) {
    shim::fail_at((shim::SourceLocation*)where, "index out of bounds");
}

#define SHIM_EXPORT(...)                                                                                     \
    extern "C" [[gnu::visibility("default")]] const char* shim_signature() {                                 \
        return shim::signature(&__VA_ARGS__);                                                                \
    }                                                                                                        \
    extern "C" [[gnu::visibility("default")]] const char* shim_launch(const dim3* sizes, size_t shared_bytes, \
                                                                      void** values, bool reversed) {        \
        return shim::launch([] { shim::call(&__VA_ARGS__); }, sizes, shared_bytes, values, reversed);        \
    }
