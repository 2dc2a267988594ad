// (W W')^(-1/2) W by the scaled Newton-Schulz iteration that __init__.py describes, with the constants of schedule.py.
//
// One block runs the whole iteration in shared memory, because at these sizes a launch costs more than a product.
// Its threads form a 16 x 16 grid, and each owns TILE x TILE entries, 16 apart, so that neighbouring threads read
// neighbouring banks.
#include "../runtime/ptx.cuh"

constexpr int SIDE = 16;
constexpr int WARP = 32;
constexpr int WARPS = SIDE * SIDE / WARP;

template <class Combine>
__device__ inline float reduce_block(float value, Combine combine) {
    __shared__ float of_warp[WARPS];
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = combine(value, __shfl_xor_sync(0xffffffffu, value, distance));
    __syncthreads();
    if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    value = of_warp[0];
    for (int warp = 1; warp < WARPS; ++warp) value = combine(value, of_warp[warp]);
    return value;
}

// own[i][j] = sum over k of left[SIDE * i][k] * right[k][SIDE * j], with right's strides given.
template <int TILE, int PITCH, int INNER_STRIDE, int COLUMN_STRIDE>
__device__ inline void multiply(const float* left, const float* right, int size, float (&own)[TILE][TILE]) {
#pragma unroll
    for (int i = 0; i < TILE * TILE; ++i) own[i / TILE][i % TILE] = 0.0f;
#pragma unroll 4
    for (int k = 0; k < size; ++k)
#pragma unroll
        for (int i = 0; i < TILE; ++i)
#pragma unroll
            for (int j = 0; j < TILE; ++j)
                own[i][j] += left[SIDE * i * PITCH + k] * right[k * INNER_STRIDE + SIDE * j * COLUMN_STRIDE];
}

template <int TILE>
__global__ void __launch_bounds__(SIDE * SIDE)
decorrelate(const float* __restrict__ w, float* __restrict__ result, int size,
            int max_steps, float guess, float spent, float far, float close) {
    constexpr int PITCH = SIDE * TILE + 1;
    float* x = dynamic_shared<float>();
    float* factor = x + SIDE * TILE * PITCH;
    const int first_row = threadIdx.x / SIDE, first_column = threadIdx.x % SIDE;

    float own[TILE][TILE];
    auto for_own = [&](auto visit) {
#pragma unroll
        for (int i = 0; i < TILE; ++i)
#pragma unroll
            for (int j = 0; j < TILE; ++j) visit(own[i][j], first_row + SIDE * i, first_column + SIDE * j);
    };

    float largest = 1e-37f;
    for_own([&](float& value, int row, int column) {
        value = row < size && column < size ? w[row * size + column] : 0.0f;
        largest = fmaxf(largest, fabsf(value));
    });
    const float shrink = 1.0f / reduce_block(largest, [](float a, float b) { return fmaxf(a, b); });
    for_own([&](float& value, int row, int column) { x[row * PITCH + column] = value * shrink; });

    float low = guess;
    for (int step = 0; step < max_steps; ++step) {
        __syncthreads();
        multiply<TILE, PITCH, 1, PITCH>(x + first_row * PITCH, x + first_column * PITCH, size, own);
        float squares = 0.0f;
        for_own([&](float& value, int row, int column) {
            const float gap = value - (step > 0 && row == column && row < size);
            squares += gap * gap;
        });
        const float norm = sqrtf(reduce_block(squares, [](float a, float b) { return a + b; }));

        if (step > 0 && low > spent && norm > far) low = guess;
        if (step > 0 && norm < 1.0f) low = fmaxf(low, sqrtf(1.0f - norm));
        float gain = sqrtf(3.0f / (1.0f + low + low * low));
        low = 0.5f * gain * low * (3.0f - gain * gain * low * low);
        if (step == 0) gain /= sqrtf(fmaxf(norm, 1.0f));

        for_own([&](float& value, int row, int column) {
            factor[row * PITCH + column] = 0.5f * gain * (3.0f * (row == column) - gain * gain * value);
        });
        __syncthreads();
        multiply<TILE, PITCH, PITCH, 1>(factor + first_row * PITCH, x + first_column, size, own);
        if (step > 0 && !(norm > close)) break;
        __syncthreads();
        for_own([&](float& value, int row, int column) { x[row * PITCH + column] = value; });
    }
    for_own([&](float& value, int row, int column) {
        if (row < size && column < size) result[row * size + column] = value;
    });
}
