// Dot products of rows. The dimensions are dealt out to the lanes of `shares` warps; each warp's sums meet in a fixed
// tree, and the warps' totals are added in order. Tiles and kernels differ with the batch, but no product's order does.
constexpr int MOST_SHARES = 8, ROW_WARPS = 3, COLUMN_WARPS = 4;

struct Matrix {
  const float* values;
  long long rows;

  // Rows past the end repeat the last.
  __device__ const float* at(long long row, int dim, long long dims) const {
    return values + min(row, rows - 1) * dims + dim;
  }
};

// One share of a tile's products. Lane l is left with product 32 i + l in `sums[i]`.
template <int ROWS, int COLUMNS>
__device__ inline void sum_share(Matrix x, long long first_row, Matrix components, long long first_column,
                                 long long dims, int share, int shares, float (&sums)[ROWS * COLUMNS]) {
  const int lane = threadIdx.x % 32;
  const int first_dim = 32 * share + lane, stride = 32 * shares;
  const float *lefts[ROWS], *rights[COLUMNS];  // moved along, or the compiler works each address out anew
#pragma unroll
  for (int i = 0; i < ROWS; i++) lefts[i] = x.at(first_row + i, first_dim, dims);
#pragma unroll
  for (int j = 0; j < COLUMNS; j++) rights[j] = components.at(first_column + j, first_dim, dims);
#pragma unroll(ROWS == 1 ? 16 : 2)
  for (long long dim = first_dim; dim < dims; dim += stride) {
    float left[ROWS], right[COLUMNS];
#pragma unroll
    for (int i = 0; i < ROWS; i++) left[i] = __ldg(lefts[i]), lefts[i] += stride;
#pragma unroll
    for (int j = 0; j < COLUMNS; j++) right[j] = __ldg(rights[j]), rights[j] += stride;
#pragma unroll
    for (int i = 0; i < ROWS * COLUMNS; i++) sums[i] = fmaf(left[i / COLUMNS], right[i % COLUMNS], sums[i]);
  }
  // Lanes `step` apart add up their sums. While there are several, each lane takes half of them.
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
}

// For few products: a block owns one tile, and each of its warps a share.
template <int ROWS, int COLUMNS>
__global__ void __launch_bounds__(32 * MOST_SHARES)
project(const float* x, long long count, const float* components, long long columns, long long dims, float* result) {
  __shared__ float share_sums[MOST_SHARES][ROWS * COLUMNS];
  const long long column_tiles = (columns + COLUMNS - 1) / COLUMNS;
  const long long first_row = blockIdx.x / column_tiles * ROWS, first_column = blockIdx.x % column_tiles * COLUMNS;
  const int lane = threadIdx.x % 32, share = threadIdx.x / 32, shares = blockDim.x / 32;
  float sums[ROWS * COLUMNS] = {};
  sum_share<ROWS, COLUMNS>({x, count}, first_row, {components, columns}, first_column, dims, share, shares, sums);
#pragma unroll
  for (int i = 0; 32 * i < ROWS * COLUMNS; i++)
    if (32 * i + lane < ROWS * COLUMNS) share_sums[share][32 * i + lane] = sums[i];
  __syncthreads();
  for (int i = threadIdx.x; i < ROWS * COLUMNS; i += blockDim.x) {
    const long long row = first_row + i / COLUMNS, column = first_column + i % COLUMNS;
    float sum = 0;
    for (int other = 0; other < shares; other++) sum += share_sums[other][i];
    if (row < count && column < columns) result[row * columns + column] = sum;
  }
}

// For many: a warp owns a tile and takes its shares in turn. A block's tiles are neighbours, which read the same rows
// at about the same time, and so from the nearest cache.
template <int SIDE>
__global__ void __launch_bounds__(32 * ROW_WARPS * COLUMN_WARPS)
project_many(const float* x, long long count, const float* components, long long columns, long long dims, int shares,
             float* result) {
  constexpr int HELD = SIDE * SIDE / 32;
  const long long column_blocks = (columns + SIDE * COLUMN_WARPS - 1) / (SIDE * COLUMN_WARPS);
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const long long first_row = (blockIdx.x / column_blocks * ROW_WARPS + warp / COLUMN_WARPS) * SIDE;
  const long long first_column = (blockIdx.x % column_blocks * COLUMN_WARPS + warp % COLUMN_WARPS) * SIDE;
  float totals[HELD] = {};
  for (int share = 0; share < shares; share++) {
    float sums[SIDE * SIDE] = {};
    sum_share<SIDE, SIDE>({x, count}, first_row, {components, columns}, first_column, dims, share, shares, sums);
#pragma unroll
    for (int i = 0; i < HELD; i++) totals[i] += sums[i];
    __syncthreads();  // keeps the warps close
  }
#pragma unroll
  for (int i = 0; i < HELD; i++) {
    const long long row = first_row + (32 * i + lane) / SIDE, column = first_column + lane % SIDE;
    if (row < count && column < columns) result[row * columns + column] = totals[i];
  }
}
