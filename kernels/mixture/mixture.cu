// A mixture's statistics in four passes, each summing in a fixed order. terms.py explains the densities' terms.
//
// `densities` is (K, stride), so that lanes, which hold rows, read and write it side by side. In both large passes a
// warp owns OWNED components and keeps its sums in registers, while the block shares the rows through shared memory.
constexpr int OWNED = 8, MOST_WARPS = 16, ROWS = 128, STRETCH = 16, TILE = 4;
constexpr int STAGED = 32, DIMS = 64;

template <int COUNT>
struct alignas(COUNT < 4 ? 4 * COUNT : 16) Floats {
  float at[COUNT];
};

// A block owns ROWS rows, four to a lane.
__global__ void __launch_bounds__(32 * MOST_WARPS)
log_densities(const float* __restrict__ x, int count, int dims, const float* __restrict__ origin,
              const Floats<2 * TILE>* __restrict__ factors, const float* __restrict__ constants, float usual_stretch,
              float* densities, int clusters, long long stride) {
  __shared__ Floats<4> columns[STRETCH][ROWS / 4 + 1];
  __shared__ Floats<2 * TILE> terms[MOST_WARPS][STRETCH][OWNED / TILE];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, first_row = blockIdx.x * ROWS;
  const int first = (blockIdx.y * (blockDim.x / 32) + warp) * OWNED;
  const int tile = min(first / TILE + lane / STRETCH, (clusters - 1) / TILE);
  Floats<4> squares[OWNED] = {};
  for (int first_dim = 0; first_dim < dims; first_dim += STRETCH) {
    const int dim = first_dim + lane % STRETCH;
    __syncthreads();
    for (int row = threadIdx.x / STRETCH; row < ROWS; row += blockDim.x / STRETCH)
      columns[lane % STRETCH][row / 4].at[row % 4] =
          dim < dims ? x[size_t(min(first_row + row, count - 1)) * dims + dim] - origin[dim] : 0;
    terms[warp][lane % STRETCH][lane / STRETCH] = dim < dims ? factors[size_t(tile) * dims + dim] : Floats<2 * TILE>{};
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 4 * OWNED; i++) squares[i / 4].at[i % 4] -= usual_stretch;
#pragma unroll 4
    for (int step = 0; step < STRETCH; step++) {
      const Floats<4> column = columns[step][lane];
#pragma unroll
      for (int part = 0; part < OWNED / TILE; part++) {
        const Floats<2 * TILE> term = terms[warp][step][part];
#pragma unroll
        for (int i = 0; i < 4 * TILE; i++) {
          const float distance = fmaf(column.at[i % 4], term.at[i / 4 * 2], term.at[i / 4 * 2 + 1]);
          float& sum = squares[part * TILE + i / 4].at[i % 4];
          sum = fmaf(distance, distance, sum);
        }
      }
    }
  }
#pragma unroll
  for (int k = 0; k < OWNED; k++) {
    if (first + k >= clusters) break;
#pragma unroll
    for (int i = 0; i < 4; i++) squares[k].at[i] = constants[first + k] - squares[k].at[i];
    reinterpret_cast<Floats<4>*>(densities + (first + k) * stride + first_row)[lane] = squares[k];
  }
}

// A thread finds its row's greatest log2 density, and the inverse of the sum of 2^(density - greatest).
__global__ void normalizers(const float* __restrict__ densities, int clusters, long long stride, int count,
                            float common, Floats<2>* softmax, float* log_likelihoods, int* not_finite) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= count) return;
  float greatest = -3e38f, total = 0;
#pragma unroll 8
  for (int k = 0; k < clusters; k++) {
    const float density = densities[k * stride + row], raised = fmaxf(greatest, density);
    total = fmaf(total, exp2f(greatest - raised), exp2f(density - raised));
    greatest = raised;
  }
  softmax[row] = {{greatest, 1 / total}};
  const float log_likelihood = (greatest + common + log2f(total)) * 0.69314718f;
  log_likelihoods[row] = log_likelihood;
  if (!(fabsf(log_likelihood) < 3e38f)) *not_finite = 1;
}

// A block owns DIMS dimensions of a piece, two to a lane. A warp skips the rows that none of its components share.
template <int ORDERS>
__global__ void __launch_bounds__(32 * MOST_WARPS)
sum_pieces(const float* __restrict__ x, int dims, const float* __restrict__ origin,
           const long long* __restrict__ bounds, const float* __restrict__ densities, int clusters, long long stride,
           const Floats<2>* __restrict__ softmax, float least_posterior, const float* __restrict__ means,
           const float* __restrict__ scales, float* pieces) {
  __shared__ float rows[STAGED][DIMS];
  __shared__ Floats<OWNED> shares[MOST_WARPS][STAGED];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, first_dim = blockIdx.z * DIMS;
  const int first = (blockIdx.y * (blockDim.x / 32) + warp) * OWNED, end = bounds[blockIdx.x + 1];
  float mean[2 * OWNED], firsts[2 * OWNED] = {}, seconds[2 * OWNED] = {}, counts[OWNED] = {};
#pragma unroll
  for (int i = 0; i < 2 * OWNED; i++)
    mean[i] = means[size_t(min(first + i / 2, clusters - 1)) * dims + min(first_dim + i % 2 * 32 + lane, dims - 1)];

  for (int start = bounds[blockIdx.x]; start < end; start += STAGED) {
    const int row = min(start + lane, end - 1);
    const Floats<2> normalizer = softmax[row];
    Floats<OWNED> mine;
    bool is_shared = false;
#pragma unroll
    for (int k = 0; k < OWNED; k++) {
      const float density = densities[min(first + k, clusters - 1) * stride + row];
      const float posterior = exp2f(density - normalizer.at[0]) * normalizer.at[1];
      mine.at[k] = posterior >= least_posterior && start + lane < end ? posterior : 0;
      counts[k] += mine.at[k];
      is_shared |= mine.at[k] > 0;
    }
    __syncthreads();
    shares[warp][lane] = mine;
    for (int i = threadIdx.x; i < STAGED * DIMS; i += blockDim.x) {
      const int dim = min(first_dim + i % DIMS, dims - 1);
      rows[i / DIMS][i % DIMS] = x[size_t(min(start + i / DIMS, end - 1)) * dims + dim] - origin[dim];
    }
    __syncthreads();
    for (unsigned left = __ballot_sync(0xffffffffu, is_shared); left; left &= left - 1) {
      const int member = __ffs(left) - 1;
      const Floats<OWNED> share = shares[warp][member];
      const float values[2] = {rows[member][lane], rows[member][32 + lane]};
#pragma unroll
      for (int i = 0; i < 2 * OWNED; i++) {
        const float residual = values[i % 2] - mean[i], weighted = share.at[i / 2] * residual;
        firsts[i] += weighted, seconds[i] = fmaf(weighted, residual, seconds[i]);
      }
    }
  }
#pragma unroll
  for (int k = 0; k < OWNED; k++)
    for (int step = 1; step < 32; step *= 2) counts[k] += __shfl_xor_sync(0xffffffffu, counts[k], step);
#pragma unroll
  for (int i = 0; i < 2 * OWNED; i++) {
    const int k = first + i / 2, dim = first_dim + i % 2 * 32 + lane;
    if (k >= clusters || dim >= dims) continue;
    float* out = pieces + (size_t(blockIdx.x) * clusters + k) * (1 + ORDERS * dims);
    const float scale = scales[size_t(k) * dims + dim];
    if (dim == 0) out[0] = counts[i / 2];
    out[1 + dim] = firsts[i] * scale;
    if (ORDERS == 2) out[1 + dims + dim] = seconds[i] * scale * scale - counts[i / 2];
  }
}

// A thread owns one of a page's `size` sums.
__global__ void add_pieces(const float* __restrict__ pieces, const long long* __restrict__ ranges, int size,
                           float* sums, int* not_finite) {
  const int at = blockIdx.y * blockDim.x + threadIdx.x;
  if (at >= size) return;
  float sum = sums[size_t(blockIdx.x) * size + at];
  for (long long piece = ranges[blockIdx.x]; piece < ranges[blockIdx.x + 1]; piece++) sum += pieces[piece * size + at];
  sums[size_t(blockIdx.x) * size + at] = sum;
  if (!(fabsf(sum) < 3e38f)) *not_finite = 1;
}
