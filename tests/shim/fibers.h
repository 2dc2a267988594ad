// Runs a CUDA grid on one host thread: a block at a time, each of its threads a fiber.
// A warp runs as far ahead as its barriers allow before the next one starts, so a missing barrier gives wrong
// numbers in at least one of the two orders, forward and reversed.
#pragma once
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

struct dim3 {
    unsigned x, y, z;
};
inline dim3 threadIdx, blockIdx, blockDim, gridDim;
constexpr int warpSize = 32;

namespace shim {

constexpr int MAX_THREADS = 1024;
constexpr size_t STACK_BYTES = 256 << 10;
constexpr unsigned ALL_LANES = ~0u;

enum class State { ready, at_warp_operation, at_barrier, done };

// Computes every lane's result from every lane's operands; lanes that take no part are null.
using WarpOperation = void (*)(void* const* lanes);

struct Fiber {
    void* resume_point[5];
    bool started;
    State state;
    unsigned mask;
    WarpOperation operation;
    void* operands;
};

inline Fiber fibers[MAX_THREADS];
inline void* scheduler_resume_point[5];
inline int current, barrier_votes, barrier_result;
inline const char* error;
inline char* dynamic_shared;
inline void (*run_thread)();

inline int lane() { return current % warpSize; }

// swapcontext makes a system call for each switch; these builtins only move registers.
[[gnu::noipa]] inline void jump(void** to) { __builtin_longjmp(to, 1); }
[[gnu::noipa]] inline void transfer(void** from, void** to) {
    if (!__builtin_setjmp(from)) jump(to);
}

inline void suspend(State state) {
    fibers[current].state = state;
    transfer(fibers[current].resume_point, scheduler_resume_point);
}

// Ends the launch. The fiber is abandoned, and made anew by the next launch.
[[noreturn]] inline void fail(const char* message) {
    error = message;
    suspend(State::done);
    std::abort();
}

inline void fiber_main() {
    for (;;) {
        run_thread();
        suspend(State::done);
    }
}

inline char* reserve_stacks() {
    constexpr size_t bytes = MAX_THREADS * STACK_BYTES;
    void* stacks = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    madvise(stacks, bytes, MADV_NOHUGEPAGE);  // Huge pages would make all of it resident.
    return (char*)stacks;
}

[[gnu::noipa]] inline void start_fiber() {
    static char* stacks = reserve_stacks();
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stacks + current * STACK_BYTES;
    context.uc_stack.ss_size = STACK_BYTES - current % 64 * 320;  // Staggered, or all stacks share cache sets.
    makecontext(&context, fiber_main, 0);
    fibers[current].started = true;
    if (!__builtin_setjmp(scheduler_resume_point)) setcontext(&context);
}

inline dim3 unflatten(size_t index, dim3 size) {
    return {unsigned(index % size.x), unsigned(index / size.x % size.y), unsigned(index / size.x / size.y)};
}

inline void resume(int thread) {
    current = thread;
    threadIdx = unflatten(thread, blockDim);
    if (fibers[thread].started) transfer(scheduler_resume_point, fibers[thread].resume_point);
    else start_fiber();
}

// Waits for the lanes in `mask`; then `operation` runs once for all of them.
inline void warp_operation(unsigned mask, void* operands, WarpOperation operation) {
    if (!(mask >> lane() & 1)) fail("a lane joined a warp operation whose mask leaves it out");
    fibers[current].mask = mask;
    fibers[current].operands = operands;
    fibers[current].operation = operation;
    suspend(State::at_warp_operation);
}

// Waits for the block and returns how many of its threads voted true.
inline int barrier(bool vote) {
    barrier_votes += vote;
    suspend(State::at_barrier);
    return barrier_result;
}

inline bool complete_warp_operation(Fiber* warp, int width, const Fiber& waiter) {
    void* lanes[warpSize] = {};
    for (int i = 0; i < width; i++) {
        if (!(waiter.mask >> i & 1) || warp[i].state == State::done) continue;
        if (warp[i].state != State::at_warp_operation || warp[i].operation != waiter.operation ||
            warp[i].mask != waiter.mask)
            return false;
        lanes[i] = warp[i].operands;
    }
    waiter.operation(lanes);
    for (int i = 0; i < width; i++)
        if (lanes[i]) warp[i].state = State::ready;
    return true;
}

inline void run_warp(int first, int width, bool reversed) {
    Fiber* warp = fibers + first;
    for (bool moved = true; moved;) {
        for (int i = 0; i < width && !error; i++) {
            int lane = reversed ? width - 1 - i : i;
            if (warp[lane].state == State::ready) resume(first + lane);
        }
        if (error) return;
        moved = false;
        bool waiting = false;
        for (int i = 0; i < width; i++) {
            if (warp[i].state != State::at_warp_operation) continue;
            waiting = true;
            moved |= complete_warp_operation(warp, width, warp[i]);
        }
        if (waiting && !moved) error = "deadlock: a lane named in the mask never reaches the warp operation";
    }
}

inline void run_block(bool reversed) {
    int threads = blockDim.x * blockDim.y * blockDim.z, warps = (threads + warpSize - 1) / warpSize;
    for (int i = 0; i < threads; i++) fibers[i].state = State::ready;
    for (bool running = true; running && !error;) {
        barrier_votes = 0;
        for (int i = 0; i < warps && !error; i++) {
            int first = (reversed ? warps - 1 - i : i) * warpSize;
            run_warp(first, std::min(warpSize, threads - first), reversed);
        }
        barrier_result = barrier_votes;
        running = false;
        for (int i = 0; i < threads; i++)
            if (fibers[i].state == State::at_barrier) fibers[i].state = State::ready, running = true;
    }
}

inline const char* run_grid(size_t shared_bytes, bool reversed) {
    constexpr size_t GUARD_BYTES = 4096;
    constexpr char POISON = '\xff';  // NaN in every float format, so reading before writing shows.
    dynamic_shared = (char*)std::aligned_alloc(1024, (shared_bytes + GUARD_BYTES + 1023) / 1024 * 1024);
    char* guard = dynamic_shared + shared_bytes;
    size_t blocks = size_t(gridDim.x) * gridDim.y * gridDim.z;
    error = nullptr;
    for (size_t i = 0; i < blocks && !error; i++) {
        blockIdx = unflatten(reversed ? blocks - 1 - i : i, gridDim);
        std::memset(dynamic_shared, POISON, shared_bytes + GUARD_BYTES);
        run_block(reversed);
        if (guard[0] != POISON || std::memcmp(guard, guard + 1, GUARD_BYTES - 1))
            error = "a write past the end of dynamic shared memory";
    }
    std::free(dynamic_shared);
    if (error) std::memset(fibers, 0, sizeof fibers);
    return error;
}

}  // namespace shim
