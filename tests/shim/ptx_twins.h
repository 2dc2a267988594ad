// A host twin of each function in kernels/runtime/ptx.cuh, which the guard below keeps out.
#define WRITERID_PTX
#include "cuda_fp16.h"

namespace shim {

inline float2 unpack_halves(unsigned pair) { return __half22float2(bit_cast<half2>(pair)); }

// Lane 4 g + t holds columns 2 t and 2 t + 1 of row g in each 8 x 8 tile of `a` and `sum`, and of b transposed.
struct MmaLane {
    float* sum;
    const unsigned* a;
    unsigned b[2];
};

inline void multiply_fragments(void* const* lanes) {
    float a[16][16], b[16][8], product[16][8] = {};
    for (int i = 0; i < warpSize; i++) {
        if (!lanes[i]) return void(error = "mma needs all 32 lanes");
        const MmaLane& lane = *(MmaLane*)lanes[i];
        int g = i / 4, t = i % 4;
        for (int tile = 0; tile < 4; tile++) {
            float2 pair = unpack_halves(lane.a[tile]);
            float* to = &a[g + tile % 2 * 8][2 * t + tile / 2 * 8];
            to[0] = pair.x, to[1] = pair.y;
        }
        for (int tile = 0; tile < 2; tile++) {
            float2 pair = unpack_halves(lane.b[tile]);
            b[2 * t + tile * 8][g] = pair.x, b[2 * t + tile * 8 + 1][g] = pair.y;
        }
    }
    for (int row = 0; row < 16; row++)
        for (int k = 0; k < 16; k++)
            for (int column = 0; column < 8; column++) product[row][column] += a[row][k] * b[k][column];
    for (int i = 0; i < warpSize; i++)
        for (int j = 0; j < 4; j++) ((MmaLane*)lanes[i])->sum[j] += product[i / 4 + j / 2 * 8][i % 4 * 2 + j % 2];
}

template <int MATRICES, bool TRANSPOSED = false> void load_matrices(unsigned* matrices, const void* row) {
    if (lane() < 8 * MATRICES && (size_t)row % 16) fail("ldmatrix needs rows aligned to 16 bytes");
    struct Lane { unsigned* matrices; const unsigned short* row; } mine{matrices, (const unsigned short*)row};
    warp_operation(ALL_LANES, &mine, [](void* const* lanes) {
        if (std::count(lanes, lanes + warpSize, nullptr)) return void(error = "ldmatrix needs all 32 lanes");
        auto at = [&](int matrix, int row, int column) -> unsigned {
            if (TRANSPOSED) std::swap(row, column);
            return ((Lane*)lanes[8 * matrix + row])->row[column];
        };
        for (int i = 0; i < warpSize; i++)
            for (int m = 0; m < MATRICES; m++)
                ((Lane*)lanes[i])->matrices[m] = at(m, i / 4, i % 4 * 2) | at(m, i / 4, i % 4 * 2 + 1) << 16;
    });
}

}  // namespace shim

template <typename T> T* dynamic_shared() { return (T*)shim::dynamic_shared; }

inline unsigned pack_halves(float low, float high) { return shim::bit_cast<unsigned>(half2{low, high}); }

inline void mma(float (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    shim::MmaLane mine{sum, a, {b0, b1}};
    shim::warp_operation(shim::ALL_LANES, &mine, shim::multiply_fragments);
}

inline void mma(unsigned (&sum)[2], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    float2 top = shim::unpack_halves(sum[0]), bottom = shim::unpack_halves(sum[1]);
    float wide[4] = {top.x, top.y, bottom.x, bottom.y};
    mma(wide, a, b0, b1);
    sum[0] = pack_halves(wide[0], wide[1]), sum[1] = pack_halves(wide[2], wide[3]);
}

// Lane 4 g + t holds columns 4 t to 4 t + 3, and those 16 further, of rows g and g + 8 in `a` and row g in b transposed.
inline void mma_bytes(int (&sum)[4], const int (&a)[4], int b0, int b1) {
    struct Lane { int* sum; const int* a; int b[2]; } mine{sum, a, {b0, b1}};
    shim::warp_operation(shim::ALL_LANES, &mine, [](void* const* lanes) {
        if (std::count(lanes, lanes + warpSize, nullptr)) return void(shim::error = "mma needs all 32 lanes");
        auto at = [&](int lane) { return (Lane*)lanes[lane]; };
        for (int i = 0; i < warpSize; i++)
            for (int j = 0; j < 4; j++)
                for (int quad = 0; quad < 8; quad++) {
                    const int column = i % 4 * 2 + j % 2;
                    at(i)->sum[j] += __dp4a(at(i / 4 * 4 + quad % 4)->a[j / 2 + quad / 4 * 2],
                                            at(4 * column + quad % 4)->b[quad / 4], 0);
                }
    });
}

inline void ldmatrix(unsigned (&matrices)[4], const void* row) { shim::load_matrices<4>(matrices, row); }

inline float quick_sqrt(float value) { return sqrtf(value); }

// Lane 4 g + t holds columns t and t + 4 of rows g and g + 8 in `a`, and of row g in b transposed.
inline void mma_tf32(float (&sum)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
    shim::MmaLane mine{sum, a, {b[0], b[1]}};
    shim::warp_operation(shim::ALL_LANES, &mine, [](void* const* lanes) {
        if (std::count(lanes, lanes + warpSize, nullptr)) return void(shim::error = "mma needs all 32 lanes");
        auto at = [&](int lane) { return (shim::MmaLane*)lanes[lane]; };
        auto truncated = [](unsigned bits) { return shim::bit_cast<float>(bits & 0xffffe000u); };
        for (int i = 0; i < warpSize; i++)
            for (int j = 0; j < 4; j++)
                for (int k = 0; k < 8; k++) {
                    const int column = i % 4 * 2 + j % 2;
                    at(i)->sum[j] += truncated(at(i / 4 * 4 + k % 4)->a[j / 2 + k / 4 * 2]) *
                                     truncated(at(4 * column + k % 4)->b[k / 4]);
                }
    });
}

using shim::unpack_halves;

inline unsigned fma_relu_halves(unsigned a, unsigned b, unsigned c) {
    float2 x = unpack_halves(a), y = unpack_halves(b), z = unpack_halves(c);
    auto relu = [](float value) { return value < 0 ? 0 : value; };
    return pack_halves(relu(fmaf(x.x, y.x, z.x)), relu(fmaf(x.y, y.y, z.y)));
}

inline void prefetch(const void*) {}
