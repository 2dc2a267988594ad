// The nearest one or two centres of each point, in each of several codebooks of any size, exactly.
//
// Tensor cores give a lower bound on every squared distance from half-precision products. A warp owns a few dozen
// points and streams all centres past them; the four lanes of a quad share a point and see a quarter of the centres
// each. Comparisons, not products, are the limit, so a lane keeps only the least bound of each group of centres and
// only its KEEP best groups. The quad then measures groups in float32, best bound first, until no bound is left
// under the distances it has found. The rare point whose lane runs out of groups goes to `search_all`.
#include "bounds.cuh"

constexpr int UNSETTLED = -1;  // the index of `Best::NONE`

struct Status {
  int not_finite;
  float scale;
};

// Writes `fragments` [book][tile][span][lane] and `norms` [book][tile][16]. One warp a block and tile.
template <int GROUP>
__global__ void pack_centers(const float* __restrict__ points, const float* __restrict__ books, int clusters, int dims,
                             float slack, float* origin, Status* status, uint4* fragments, float* norms) {
  const size_t tile = size_t(blockIdx.y) * gridDim.x + blockIdx.x, spans = (dims + SPAN - 1) / SPAN;
  const Frame frame(books, size_t(clusters) * gridDim.y, dims);
  const float scale = frame.scale(points, tile == 0 ? origin : nullptr);
  if (tile == 0 && threadIdx.x == 0) *status = {0, scale};

  const int center = center_to_pack(blockIdx.x, GROUP);
  const float* row = books + (size_t(blockIdx.y) * clusters + min(center, clusters - 1)) * dims;
  auto origin_at = [&](int dim) { return frame.origin(dim); };
  const float norm = pack_center(row, dims, origin_at, scale, fragments + tile * spans * 32);
  // A centre that does not fit half precision is always measured.
  pack_start(center >= clusters ? FAR : norm < FAR ? (1 - slack) * norm : -FAR, norms + tile * 16);
}

constexpr int SEARCH_WARPS = 4, MOST_RESIDENT_DIMS = 256;

// STRIPS: tiles of 16 points a warp. Their fragments stay in registers if they fit, and else in `spill`.
// GROUP: centres under one bound. With `as_team` a block's warps own the same points and share out the centres, which
// makes more blocks of few points, and keeps `spill` in the cache.
// `distances` may be null. `fragments` and `norms` have a round of padding at the end.
template <int DIMS, int STRIPS, int GROUP, int NEAREST, typename Index>
__global__ void __launch_bounds__(32 * SEARCH_WARPS, DIMS <= 64 ? 4 : 3)
search(const float* __restrict__ points, long long count, const float* __restrict__ books, int book_count, int clusters,
       int tiles, int as_team, float slack, const float* __restrict__ origin, Status* status,
       const uint4* __restrict__ fragments, const float* __restrict__ norms, uint4* spill, Index* indices,
       float* distances) {
  constexpr bool RESIDENT = DIMS <= MOST_RESIDENT_DIMS;
  constexpr int ROWS = 16 * STRIPS, KEEP = NEAREST + 2, SPANS = (DIMS + SPAN - 1) / SPAN, STEPS = (DIMS + 15) / 16;
  constexpr int TILES = !RESIDENT ? 4 : GROUP > 1 ? GROUP / 2 : 1;
  __shared__ float kept_keys[SEARCH_WARPS][KEEP][4][ROWS + 8], warp_norms[SEARCH_WARPS][ROWS];
  const int lane = threadIdx.x & 31, warp = threadIdx.x / 32, quad = lane / 4, member = lane & 3;
  const long long first_row = (as_team ? blockIdx.x : blockIdx.x * static_cast<long long>(SEARCH_WARPS) + warp) * ROWS;
  if (first_row >= count) return;
  const int rows = count - first_row < ROWS ? int(count - first_row) : ROWS;
  const float scale = status->scale;
  auto& kept = kept_keys[warp];
  auto& point_norms = warp_norms[RESIDENT ? warp : 0];
  points += first_row * DIMS;

  uint4 resident[RESIDENT ? STEPS : 1][STRIPS];
  auto point_fragment = [&](int step, int strip) -> uint4& {
    if constexpr (RESIDENT) return resident[step][strip];
    else return spill[((first_row / ROWS * STEPS + step) * STRIPS + strip) * 32 + lane];
  };
#pragma unroll
  for (int strip = 0; strip < STRIPS; strip++) {
    if (!RESIDENT && strip % SEARCH_WARPS != warp) continue;
    const int upper = 16 * strip + quad, lower = upper + 8;
    float squares[2] = {};
#pragma unroll(RESIDENT ? STEPS : 4)
    for (int step = 0; step < STEPS; step++) {
      const int dim = 16 * step + 4 * member;
      auto load = [&](int row) { return load_four(points + min(row, rows - 1) * DIMS, dim, DIMS); };
      const float4 mean = load_four(origin, dim, DIMS);
      point_fragment(step, strip) = point_operand(load(upper), load(lower), mean, scale, squares);
    }
    const float upper_norm = quad_sum(squares[0]), lower_norm = quad_sum(squares[1]);
    if (member == 0) point_norms[upper] = upper_norm, point_norms[lower] = lower_norm;
  }
  if (!RESIDENT) __syncthreads();

  // A key is a group's least bound, less the point's own norm, with the group's number in its low bits.
  const int groups = 2 * tiles / GROUP, number_mask = (2 << (31 - __clz(max(groups - 1, 1)))) - 1;
  const float key_error = (number_mask + 1) * 0x1p-23f, underflow_error = DIMS * UNDERFLOW_ERROR;
  const int first_tile = as_team ? tiles / TILES * warp / SEARCH_WARPS * TILES : 0;
  const int end_tile = as_team ? tiles / TILES * (warp + 1) / SEARCH_WARPS * TILES : tiles;

  for (int book = blockIdx.y; book < book_count; book += gridDim.y) {
    const uint4* fragment = fragments + (size_t(book) * tiles + first_tile) * SPANS * 32 + lane;
    const float* book_norms = norms + size_t(book) * tiles * 16;
    const float4* norm = reinterpret_cast<const float4*>(book_norms) + 4 * first_tile + member;
    float keys[2 * STRIPS][KEEP];
#pragma unroll
    for (int i = 0; i < 2 * STRIPS * KEEP; i++) keys[i / KEEP][i % KEEP] = FAR;
    auto keep = [&](int row, float key) {
#pragma unroll
      for (int rank = 0; rank < KEEP; rank++) {
        const float held = keys[row][rank];
        keys[row][rank] = fminf(held, key);
        key = fmaxf(held, key);
      }
    };

    // Each operand is fetched one use ahead, into the registers that its last product frees.
    constexpr int AHEAD = RESIDENT ? SPANS : 1;
    uint4 b[AHEAD][TILES];
    float4 starts[TILES];
#pragma unroll
    for (int t = 0; t < TILES; t++) {
      starts[t] = norm[4 * t];
#pragma unroll
      for (int span = 0; span < AHEAD; span++) b[span][t] = fragment[(t * SPANS + span) * 32];
    }
#pragma unroll(RESIDENT ? 2 : 1)
    for (int tile = first_tile; tile < end_tile; tile += TILES, fragment += TILES * SPANS * 32, norm += 4 * TILES) {
      float sums[STRIPS][TILES][4];
#pragma unroll
      for (int t = 0; t < TILES; t++) {
        const float start[4] = {starts[t].x, starts[t].y, starts[t].z, starts[t].w};
#pragma unroll
        for (int i = 0; i < 4 * STRIPS; i++) sums[i / 4][t][i % 4] = start[i % 4];
      }
#pragma unroll(RESIDENT ? SPANS : 2)
      for (int span = 0; span < SPANS; span++) {
        const int next = span + AHEAD < SPANS ? span + AHEAD : span + AHEAD + (TILES - 1) * SPANS;
        uint4 a[2][STRIPS];
#pragma unroll
        for (int i = 0; i < 2 * STRIPS; i++) a[i % 2][i / 2] = point_fragment(min(2 * span + i % 2, STEPS - 1), i / 2);
#pragma unroll
        for (int t = 0; t < TILES; t++) {
          uint4& centers = b[span % AHEAD][t];
#pragma unroll
          for (int i = 0; i < 2 * STRIPS; i++) {
            const int half = i / STRIPS, strip = i % STRIPS;
            if (2 * span + half < STEPS) multiply(sums[strip][t], a[half][strip], centers, half);
          }
          centers = fragment[(t * SPANS + next) * 32];
        }
      }
#pragma unroll
      for (int t = 0; t < TILES; t++) starts[t] = norm[4 * (TILES + t)];
#pragma unroll
      for (int row = 0; row < 2 * STRIPS; row++) {
        auto bound = [&](int seen) { return sums[row / 2][seen / 2][2 * (row % 2) + seen % 2]; };
#pragma unroll
        for (int seen = 0; seen < 2 * TILES; seen += GROUP) {
          float least = bound(seen);
#pragma unroll
          for (int j = 1; j < GROUP; j++) least = fminf(least, bound(seen + j));
          keep(row, __int_as_float((__float_as_int(least) & ~number_mask) | unsigned(2 * tile + seen) / GROUP));
        }
      }
    }
    auto stored_key = [&](int owner, int i) -> float& {
      return kept_keys[owner][i % KEEP][member][8 * (i / KEEP) + quad];
    };
    auto store_keys = [&] {
#pragma unroll
      for (int i = 0; i < 2 * STRIPS * KEEP; i++) stored_key(warp, i) = keys[i / KEEP][i % KEEP];
    };
    __syncwarp();
    if (as_team) {
      store_keys();
      __syncthreads();
#pragma unroll 1
      for (int other = 1; other < SEARCH_WARPS; other++)
#pragma unroll
        for (int i = 0; i < 2 * STRIPS * KEEP; i++) keep(i / KEEP, stored_key(warp ^ other, i));
      __syncthreads();
    }
    store_keys();
    __syncwarp();

    const float* centers = books + size_t(book) * clusters * DIMS;
    const size_t first_slot = size_t(book) * count + first_row;
    auto fits_half = [&](int row) { return point_norms[row] < HALF_LIMIT * HALF_LIMIT; };

    // Rows that need measuring, one bit each. Where only the label is wanted, a clear winner needs none.
    unsigned long long open = 0;
#pragma unroll
    for (int base = 0; base < ROWS; base += 32) {
      const int row = base + lane;
      bool is_open = row < rows && (!as_team || row % SEARCH_WARPS == warp);
      if (GROUP == 1 && NEAREST == 1 && !distances && is_open && fits_half(row)) {
        float best = FAR, runner_up = FAR;
        int owner = 0;
#pragma unroll
        for (int m = 0; m < 4; m++) {
          const float key = kept[0][m][row];
          runner_up = fminf(fminf(runner_up, kept[1][m][row]), fmaxf(best, key));
          if (key < best) best = key, owner = m;
        }
        const int seen = __float_as_int(best) & number_mask;
        const float center_norm = book_norms[seen / 2 * 16 + 4 * owner + seen % 2];
        const float margin = 2.01f * slack * (point_norms[row] + center_norm) + 2 * underflow_error +
                             key_error * (fabsf(best) + fabsf(runner_up));
        is_open = !(runner_up - best > margin && best > -FAR / 2);
        if (!is_open) indices[first_slot + row] = 4 * seen + owner;
      }
      open |= static_cast<unsigned long long>(__ballot_sync(ALL_LANES, is_open)) << base;
    }

    while (open) {
      unsigned long long from_mine = open;
#pragma unroll
      for (int q = 0; q < 8; q++, open &= open - 1)
        if (q == quad) from_mine = open;
      const bool has_row = from_mine;
      const int row = max(__ffsll(from_mine) - 1, 0);
      const float point_bound = (1 - slack) * point_norms[row] - underflow_error;
      Best best;
      bool active = has_row && fits_half(row), ran_out = false;
      for (int used = 0;;) {
        const float mine = used < KEEP ? kept[used][member][row] : FAR;
        float key = fminf(mine, __shfl_xor_sync(ALL_LANES, mine, 1));
        key = fminf(key, __shfl_xor_sync(ALL_LANES, key, 2));
        const int owner = __ffs(__ballot_sync(ALL_LANES, mine == key) >> (4 * quad)) - 1;
        const float reach = best.distance(NEAREST - 1) * scale;
        active = active && key < FAR / 2 && !(key - key_error * fabsf(key) + point_bound > reach * reach);
        if (!__any_sync(ALL_LANES, active)) break;
        if (active && member == owner) ran_out = ++used == KEEP && groups > KEEP;
        const int first = ((__float_as_int(key) & number_mask) * 4 + owner) * GROUP;
        const int start = active ? first : clusters;
        best.measure<DIMS, GROUP>(points + row * DIMS, centers, clusters, start, &status->not_finite);
      }
      if (__ballot_sync(ALL_LANES, ran_out) >> (4 * quad) & 15) best = Best();
      if (has_row && member == 0) best.write<NEAREST>(indices, distances, first_slot + row);
    }
  }
}

constexpr int PLAIN_THREADS = 256;

// Measures every centre for the points marked UNSETTLED; on cards without tensor cores that is all of them.
// A block looks at `share` slots, and all its quads work on each marked one.
template <int DIMS, int NEAREST, typename Index>
__global__ void __launch_bounds__(PLAIN_THREADS)
search_all(const float* points, long long count, const float* books, int book_count, int clusters, int share,
           Status* status, Index* indices, float* distances) {
  constexpr int WARPS = PLAIN_THREADS / 32, AT_ONCE = 8;
  __shared__ int marked_count;
  __shared__ Best::Entry found[WARPS][2];
  int* marked = dynamic_shared<int>();
  const size_t first_slot = size_t(blockIdx.x) * share, slots = size_t(count) * book_count;
  if (threadIdx.x == 0) marked_count = 0;
  __syncthreads();
#pragma unroll 4
  for (int i = threadIdx.x; i < share; i += PLAIN_THREADS)
    if (first_slot + i < slots && indices[(first_slot + i) * NEAREST + NEAREST - 1] == UNSETTLED)
      marked[atomicAdd(&marked_count, 1)] = i;
  __syncthreads();

  for (int i = 0; i < marked_count; i++) {
    const size_t slot = first_slot + marked[i];
    const float *point = points + slot % count * DIMS, *centers = books + slot / count * clusters * DIMS;
    Best best;
    const int quad = threadIdx.x / 4;
    if (clusters < AT_ONCE) best.measure<DIMS, 1>(point, centers, clusters, quad, &status->not_finite);
    else
      for (int first = 0; first < clusters; first += PLAIN_THREADS / 4 * AT_ONCE)
        best.measure<DIMS, AT_ONCE>(point, centers, clusters, first + quad * AT_ONCE, &status->not_finite);
    for (int step = 4; step < 32; step *= 2) best.merge_lanes(step);
    if (threadIdx.x % 32 == 0) found[threadIdx.x / 32][0] = best.first, found[threadIdx.x / 32][1] = best.second;
    __syncthreads();
    if (threadIdx.x == 0) {
      for (int other = 1; other < WARPS; other++) best.merge({found[other][0], found[other][1]});
      best.write<NEAREST>(indices, distances, slot);
    }
    __syncthreads();
  }
}
