// Every round of every query in one launch, so that a single page costs no trips to the host.
//
// A block owns QUERIES queries. For the product, each thread takes four columns of all of them, and r comes through
// shared memory, so the matrix is read once a round. Then one warp finishes each query's round.
constexpr int QUERIES = 8, STAGED = 128, MOST_THREADS = 512;

struct alignas(16) Columns {
  float at[4];
};
struct alignas(16) Row {
  float of[QUERIES];
};

__device__ inline float warp_total(float value) {
  for (int step = 1; step < 32; step *= 2) value += __shfl_xor_sync(0xffffffffu, value, step);
  return value;
}

// products = (1 + |states|) @ matrix, for the block's queries.
__device__ inline void multiply(const Columns* __restrict__ matrix, const float* states, int count, int packs,
                                Columns* products) {
  __shared__ Row staged[STAGED];
  for (int first_pack = 0; first_pack < packs; first_pack += blockDim.x) {
    const int pack = min(first_pack + int(threadIdx.x), packs - 1);
    Columns sums[QUERIES] = {};
    for (int first = 0; first < count; first += STAGED) {
      __syncthreads();
      for (int i = threadIdx.x; i < STAGED * QUERIES; i += blockDim.x) {
        const int row = i % STAGED, query = i / STAGED;
        staged[row].of[query] = first + row < count ? 1 + fabsf(states[query * 4 * packs + first + row]) : 0;
      }
      __syncthreads();
#pragma unroll 8
      for (int row = 0; row < STAGED; row++) {
        const Columns entries = matrix[size_t(first + row) * packs + pack];
        const Row r = staged[row];
#pragma unroll
        for (int i = 0; i < 4 * QUERIES; i++)
          sums[i / 4].at[i % 4] = fmaf(r.of[i / 4], entries.at[i % 4], sums[i / 4].at[i % 4]);
      }
    }
    if (first_pack + threadIdx.x < packs)
#pragma unroll
      for (int query = 0; query < QUERIES; query++) products[query * packs + pack] = sums[query];
  }
  __syncthreads();
}

__global__ void __launch_bounds__(MOST_THREADS)
solve_duals(const Columns* __restrict__ matrix, const float* __restrict__ couplings, const float* __restrict__ gains,
            int queries, int count, int most_rounds, int cycle, float tolerance, float* states, float* products,
            float* duals, float* positives, bool* converged) {
  const int packs = (count + 3) / 4, warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const size_t query = size_t(blockIdx.x) * QUERIES + warp, block_at = size_t(blockIdx.x) * QUERIES * 4 * packs;
  states += block_at, products += block_at;
  for (int i = threadIdx.x; i < QUERIES * 4 * packs; i += blockDim.x) states[i] = 0;

  bool is_running = warp < QUERIES && query < queries;
  for (int round = 0; __syncthreads_or(is_running) && round < most_rounds; round++) {
    multiply(matrix, states, count, packs, reinterpret_cast<Columns*>(products));
    if (!is_running) continue;
    float* v = states + warp * 4 * packs;
    const float *product = products + warp * 4 * packs, *coupling = couplings + query * count;
    float sum = 0, squares = 0;
    for (int i = lane; i < count; i += 32) sum = fmaf(coupling[i], 1 + fabsf(v[i]), sum);
    const float positive = fmaxf(0, gains[query] * (1 + warp_total(sum))), step = round % cycle ? 2 : 1;
    for (int i = lane; i < count; i += 32) {
      const float dual = fmaf(positive, coupling[i], product[i]), error = dual - fmaxf(v[i], 0);
      squares = fmaf(error, error, squares);
      duals[query * count + i] = dual;
      v[i] = fmaf(step, error, v[i]);
    }
    is_running = !(warp_total(squares) <= tolerance * tolerance);
    if (lane == 0) positives[query] = positive, converged[query] = !is_running;
  }
}
