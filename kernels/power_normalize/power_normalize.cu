// Power and L2 normalisation with one read and one write of memory.
//
// A team of threads, from one up to a whole block, owns a row. Each thread holds its first HELD packs in registers
// between summing and scaling; only what a longer row has beyond them is read twice. A very long row is cut
// into pieces, a block each: one launch sums their squares, and a second scales them.
#include "../runtime/ptx.cuh"

constexpr int HELD = 8, MOST_THREADS = 1024;
constexpr int WHOLE_ROWS = 0, SUM_PIECES = 1, SCALE_PIECES = 2;

template <int EACH>
struct alignas(4 * EACH) Pack {
  float at[EACH];
};

// ROOT: the power is 0.5. `team` is a power of two up to 32, or the block's size.
// `piece_totals` is (rows, pieces), or null for whole rows.
template <int EACH, bool ROOT, int TASK>
__global__ void __launch_bounds__(MOST_THREADS)
normalize(const Pack<EACH>* __restrict__ rows, long long count, long long packs, float power, int team,
          Pack<EACH>* __restrict__ result, int* not_finite, double* piece_totals) {
  __shared__ double warp_totals[32];
  const long long row = static_cast<long long>(blockIdx.x) * (blockDim.x / team) + threadIdx.x / team;
  const int member = threadIdx.x % team;
  rows += row * packs, result += row * packs;
  if (row >= count) packs = 0;
  if (TASK != WHOLE_ROWS) {
    const long long first = packs * blockIdx.y / gridDim.y, end = packs * (blockIdx.y + 1) / gridDim.y;
    rows += first, result += first, packs = end - first, piece_totals += row * gridDim.y;
  }

  auto raised = [&](Pack<EACH> pack) {
#pragma unroll
    for (int j = 0; j < EACH; j++) {
      const float size = fabsf(pack.at[j]);
      if (ROOT || power != 1) pack.at[j] = copysignf(ROOT ? quick_sqrt(size) : exp2f(power * log2f(size)), pack.at[j]);
    }
    return pack;
  };
  auto squares = [](Pack<EACH> pack) -> double {
    if (ROOT) {  // roots square back within the range of float32; the halving leaves room for their sum
      float sum = 0;
#pragma unroll
      for (int j = 0; j < EACH; j++) sum = fmaf(0.25f * pack.at[j], pack.at[j], sum);
      return 4.0 * sum;
    }
    double sum = 0;
#pragma unroll
    for (int j = 0; j < EACH; j++) sum += double(pack.at[j]) * pack.at[j];
    return sum;
  };

  Pack<EACH> held[HELD];
#pragma unroll
  for (int i = 0; i < HELD; i++) held[i] = member + i * team < packs ? rows[member + i * team] : Pack<EACH>{};
  double total = 0;
#pragma unroll
  for (int i = 0; i < HELD; i++) total += squares(held[i] = raised(held[i]));
#pragma unroll 2
  for (long long i = member + HELD * team; i < packs; i += team) total += squares(raised(rows[i]));
  if (TASK == SCALE_PIECES) {
    total = 0;
    for (int piece = member; piece < gridDim.y; piece += team) total += piece_totals[piece];
  }

  for (int step = 1; step < min(team, 32); step *= 2) total += __shfl_xor_sync(0xffffffffu, total, step);
  if (team > 32) {
    if (member % 32 == 0) warp_totals[member / 32] = total;
    __syncthreads();
    total = member % 32 < team / 32 ? warp_totals[member % 32] : 0;
    for (int step = 1; step < 32; step *= 2) total += __shfl_xor_sync(0xffffffffu, total, step);
  }
  if (TASK == SUM_PIECES) {
    if (member == 0) piece_totals[blockIdx.y] = total;
    return;
  }
  if (!(total < 1e300)) *not_finite = 1;
  const float scale = total > 0 ? fminf(float(rsqrt(total)), 3e38f) : 0;

  auto scaled = [&](Pack<EACH> pack) {
#pragma unroll
    for (int j = 0; j < EACH; j++) pack.at[j] *= scale;
    return pack;
  };
#pragma unroll
  for (int i = 0; i < HELD; i++)
    if (member + i * team < packs) result[member + i * team] = scaled(held[i]);
#pragma unroll 2
  for (long long i = member + HELD * team; i < packs; i += team) result[i] = scaled(raised(rows[i]));
}
