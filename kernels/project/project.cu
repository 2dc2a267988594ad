// Dot products of rows. A block owns ROWS rows and COLUMNS components; its threads deal out the dimensions, and their
// partial sums meet in a fixed tree. Tiles differ with the batch, but no product's order does.
constexpr int MOST_WARPS = 8;

template <int ROWS, int COLUMNS>
__global__ void __launch_bounds__(32 * MOST_WARPS)
project(const float* __restrict__ x, long long count, const float* __restrict__ components, long long columns,
        long long dims, float* result) {
  __shared__ float warp_sums[MOST_WARPS][ROWS * COLUMNS];
  const long long column_tiles = (columns + COLUMNS - 1) / COLUMNS;
  const long long first_row = blockIdx.x / column_tiles * ROWS, first_column = blockIdx.x % column_tiles * COLUMNS;
  float sums[ROWS * COLUMNS] = {};
#pragma unroll(ROWS == 1 ? 16 : 2)
  for (long long dim = threadIdx.x; dim < dims; dim += blockDim.x) {
    float left[ROWS], right[COLUMNS];
#pragma unroll
    for (int i = 0; i < ROWS; i++) left[i] = x[min(first_row + i, count - 1) * dims + dim];
#pragma unroll
    for (int j = 0; j < COLUMNS; j++) right[j] = components[min(first_column + j, columns - 1) * dims + dim];
#pragma unroll
    for (int i = 0; i < ROWS * COLUMNS; i++) sums[i] = fmaf(left[i / COLUMNS], right[i % COLUMNS], sums[i]);
  }
  // Lanes `step` apart add up their sums. While there are several, each lane takes half of them.
  constexpr int HELD = (ROWS * COLUMNS + 31) / 32;
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int round = 0; round < 5; round++) {
    const int step = 1 << round;
    if constexpr (ROWS * COLUMNS == 1) sums[0] += __shfl_xor_sync(0xffffffffu, sums[0], step);
#pragma unroll
    for (int i = 0; i < ROWS * COLUMNS / 2; i++) {
      if (i >= ROWS * COLUMNS / (2 * step)) continue;
      const float even = sums[2 * i], odd = sums[2 * i + 1];
      sums[i] = (lane & step ? odd : even) + __shfl_xor_sync(0xffffffffu, lane & step ? even : odd, step);
    }
  }
#pragma unroll
  for (int i = 0; i < HELD; i++)
    if (32 * i + lane < ROWS * COLUMNS) warp_sums[threadIdx.x / 32][32 * i + lane] = sums[i];
  __syncthreads();
  for (int i = threadIdx.x; i < ROWS * COLUMNS; i += blockDim.x) {
    const long long row = first_row + i / COLUMNS, column = first_column + i % COLUMNS;
    float sum = 0;
    for (int warp = 0; warp < blockDim.x / 32; warp++) sum += warp_sums[warp][i];
    if (row < count && column < columns) result[row * columns + column] = sum;
  }
}
