// FastICA's fixed-point update, E[g(Wx) x'] - E[g'(Wx)] W, in one pass over x on TF32 tensor cores.
//
// A block owns 64 components and every gridDim.x-th tile of samples. A warp keeps its rows of W, and its sums, in
// registers. It computes Y = W X' with components as rows, because a 16 x 8 result then has the layout of the next
// product's left operand: g(Y) X follows with no shuffle, and Y never leaves the registers. TF32 rather than half
// precision, since cubes of heavy-tailed sources overflow the latter.
//
// ica_sums leaves partial sums; ica_finish adds them in a fixed order.
#include "../runtime/ptx.cuh"

constexpr int WARP = 32;
constexpr int WARPS = 4;
constexpr int BLOCK_COMPONENTS = 64;
constexpr int FINISH_GROUPS = 16;
// TF32's error grows with the sources, while logcosh and exp bend at 1. A warp whose sources average more than this
// in size, which whitened data seldom do, gives NaN, and the caller repeats the update in float64.
constexpr float MAX_MEAN_SOURCE = 2.0f;

enum Contrast { CUBE, LOGCOSH, EXP };

// Tensor cores truncate, which would bias every sum; half a unit in the last place makes that a rounding.
__device__ inline unsigned round_to_tf32(float value) {
    const unsigned half_unit = value == value ? 0x1000u : 0u;  // a carry would turn NaN into zero
    return (__float_as_uint(value) + half_unit) & 0xffffe000u;
}

__device__ inline float quad_sum(float value) {
    value += __shfl_xor_sync(0xffffffffu, value, 1);
    return value + __shfl_xor_sync(0xffffffffu, value, 2);
}

template <int CONTRAST>
__device__ inline void apply_contrast(float y, float alpha, float& g, float& slope) {
    if (CONTRAST == CUBE) {
        g = y * y * y;
        slope = 3.0f * y * y;
    } else if (CONTRAST == LOGCOSH) {
        // tanh.approx is too biased for the cancelling terms of the update. Near zero the quotient loses its digits.
        const float z = alpha * y;
        const float quotient = 1.0f - __fdividef(2.0f, __expf(2.0f * z) + 1.0f);
        g = fabsf(z) < 0.03f ? z - z * z * z * (1.0f / 3.0f) : quotient;
        slope = alpha - alpha * g * g;
    } else {
        const float bell = __expf(-0.5f * y * y);
        g = y * bell;
        slope = bell - y * g;
    }
}

// partials is (gridDim.x * SAMPLE_GROUPS, components, features + 1); its last column holds the sums of g'.
template <int WIDTH, int CONTRAST>
__global__ void __launch_bounds__(WARPS * WARP, 2)
ica_sums(const float* __restrict__ x, const float* __restrict__ w, float* __restrict__ partials,
         long long samples, int features, int components, float alpha) {
    constexpr int SAMPLE_GROUPS = WIDTH <= 64 ? 2 : 1;
    constexpr int COMPONENT_TILES = SAMPLE_GROUPS;  // of 16, in each warp: as many as the registers hold
    constexpr int WARP_SAMPLES = 32;
    constexpr int TILE_SAMPLES = SAMPLE_GROUPS * WARP_SAMPLES;
    constexpr int FEATURE_TILES = WIDTH / 8;
    constexpr int STAGED_ROWS = TILE_SAMPLES / WARPS;
    constexpr int STAGED_COLUMNS = WIDTH / WARP;
    // With this padding, the operands of both products load without bank conflicts.
    __shared__ unsigned tile[TILE_SAMPLES][WIDTH + 4];

    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    const int quad = lane / 4, in_quad = lane % 4;
    const int sample_group = warp % SAMPLE_GROUPS;
    const int first_component = blockIdx.y * BLOCK_COMPONENTS + warp / SAMPLE_GROUPS * COMPONENT_TILES * 16;

    unsigned weights[COMPONENT_TILES][FEATURE_TILES][4];
#pragma unroll
    for (int c = 0; c < COMPONENT_TILES; ++c)
#pragma unroll
        for (int f = 0; f < FEATURE_TILES; ++f)
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                const int component = first_component + 16 * c + quad + 8 * (i % 2);
                const int feature = 8 * f + in_quad + 4 * (i / 2);
                const bool inside = component < components && feature < features;
                weights[c][f][i] = inside ? round_to_tf32(w[component * features + feature]) : 0u;
            }

    // The next tile travels to registers while this one is multiplied.
    float staged[STAGED_ROWS][STAGED_COLUMNS];
    auto fetch = [&](long long first_sample) {
        const int rows_left = samples - first_sample < TILE_SAMPLES ? int(samples - first_sample) : TILE_SAMPLES;
        const float* corner = x + first_sample * features;
#pragma unroll
        for (int r = 0; r < STAGED_ROWS; ++r)
#pragma unroll
            for (int c = 0; c < STAGED_COLUMNS; ++c) {
                const int row = warp + WARPS * r, feature = lane + WARP * c;
                staged[r][c] = row < rows_left && feature < features ? corner[row * features + feature] : 0.0f;
            }
    };

    float sums[COMPONENT_TILES][FEATURE_TILES][4] = {};
    float slopes[COMPONENT_TILES][2] = {};
    float excess[COMPONENT_TILES][2] = {};
    const long long stride = (long long)gridDim.x * TILE_SAMPLES;
    const long long start = (long long)blockIdx.x * TILE_SAMPLES;
    fetch(start);
    for (long long first_sample = start; first_sample < samples; first_sample += stride) {
        __syncthreads();
#pragma unroll
        for (int r = 0; r < STAGED_ROWS; ++r)
#pragma unroll
            for (int c = 0; c < STAGED_COLUMNS; ++c)
                tile[warp + WARPS * r][lane + WARP * c] = round_to_tf32(staged[r][c]);
        __syncthreads();
        if (first_sample + stride < samples) fetch(first_sample + stride);
        if (first_component >= components) continue;

        const int rows_left = samples - first_sample < TILE_SAMPLES ? int(samples - first_sample) : TILE_SAMPLES;
#pragma unroll 2
        for (int step = 0; step < WARP_SAMPLES / 8; ++step) {
            const int first_row = sample_group * WARP_SAMPLES + 8 * step;
            float y[COMPONENT_TILES][4] = {};
#pragma unroll
            for (int f = 0; f < FEATURE_TILES; ++f) {
                const unsigned* source = &tile[first_row + quad][8 * f + in_quad];
                const unsigned operand[2] = {source[0], source[4]};
#pragma unroll
                for (int c = 0; c < COMPONENT_TILES; ++c) mma_tf32(y[c], weights[c][f], operand);
            }

            // A thread holds samples 2t and 2t + 1, where a left operand has columns t and t + 4. The order of a
            // sum's terms is free, so the right operand reads its rows in the same permuted order.
            const int own_row = first_row + 2 * in_quad;
            unsigned g[COMPONENT_TILES][4];
#pragma unroll
            for (int c = 0; c < COMPONENT_TILES; ++c)
#pragma unroll
                for (int i = 0; i < 4; ++i) {
                    const int half = i / 2, sample = i % 2;
                    float value, slope;
                    apply_contrast<CONTRAST>(y[c][i], alpha, value, slope);
                    g[c][2 * sample + half] = round_to_tf32(value);
                    if (own_row + sample < rows_left) slopes[c][half] += slope;
                    if (CONTRAST != CUBE) excess[c][half] += fabsf(y[c][i]) - MAX_MEAN_SOURCE;
                }
#pragma unroll
            for (int f = 0; f < FEATURE_TILES; ++f) {
                const unsigned operand[2] = {tile[own_row][8 * f + quad], tile[own_row + 1][8 * f + quad]};
#pragma unroll
                for (int c = 0; c < COMPONENT_TILES; ++c) mma_tf32(sums[c][f], g[c], operand);
            }
        }
    }

    const long long part = (long long)blockIdx.x * SAMPLE_GROUPS + sample_group;
#pragma unroll
    for (int c = 0; c < COMPONENT_TILES; ++c)
#pragma unroll
        for (int half = 0; half < 2; ++half) {
            const float slope = quad_sum(slopes[c][half]);
            const bool too_large = quad_sum(excess[c][half]) > 0.0f;
            const int component = first_component + 16 * c + quad + 8 * half;
            if (component >= components) continue;
            float* row = partials + (part * components + component) * (features + 1);
            if (in_quad == 0) row[features] = too_large ? __uint_as_float(0x7fc00000u) : slope;
#pragma unroll
            for (int f = 0; f < FEATURE_TILES; ++f)
#pragma unroll
                for (int i = 0; i < 2; ++i) {
                    const int feature = 8 * f + 2 * in_quad + i;
                    if (feature < features) row[feature] = sums[c][f][2 * half + i];
                }
        }
}

// A block owns 32 features of one component, and each of its warps every FINISH_GROUPS-th partial sum.
__global__ void ica_finish(const float* __restrict__ partials, const float* __restrict__ w,
                           float* __restrict__ update, long long samples, int features, int parts) {
    __shared__ double totals[FINISH_GROUPS][WARP];
    const int group = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    const int component = blockIdx.x, components = gridDim.x, feature = blockIdx.y * WARP + lane;
    const bool inside = feature < features;

    double total = 0.0;
    if (inside) {
        // The two terms nearly cancel, so the second must use the same rounded W as the first.
        const double weight = __uint_as_float(round_to_tf32(w[component * features + feature]));
#pragma unroll 8
        for (int part = group; part < parts; part += FINISH_GROUPS) {
            const float* row = partials + ((long long)part * components + component) * (features + 1);
            total += row[feature] - row[features] * weight;
        }
    }
    totals[group][lane] = total;
    __syncthreads();
    if (group == 0 && inside) {
        for (int other = 1; other < FINISH_GROUPS; ++other) total += totals[other][lane];
        update[component * features + feature] = float(total / samples);
    }
}
