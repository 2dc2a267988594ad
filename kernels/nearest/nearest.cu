// The nearest one or two centres of each point, in each of several codebooks, exactly.
//
// Tensor cores give a lower bound on every squared distance from half-precision products. A warp owns a few dozen
// points and streams all centres past them; the four lanes of a quad share a point and see a quarter of the centres
// each. Comparisons, not products, are the limit, so a lane keeps only the least bound of each group of centres and
// only its KEEP best groups. The quad then measures groups in float32, best bound first, until no bound is left
// under the distances it has found. The rare point whose lane runs out of groups goes to `search_all`.
#include "../runtime/ptx.cuh"

constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr int SPAN = 32;      // dimensions in one 16-byte fragment a lane: two products
constexpr int UNSETTLED = -1;
constexpr float FAR = 1e38f;  // the bound of padding; finite, since its low bits are overwritten
constexpr float HALF_LIMIT = 6e4f;

struct Status {
  int not_finite;
  float scale;  // the power of two that brings the data, less the origin, into the range of half precision
};

// Four dimensions of a row from `first` on; zeros past its end.
__device__ inline float4 load_four(const float* row, int first, int dims) {
  if (dims % 4 == 0) return first < dims ? __ldg(reinterpret_cast<const float4*>(row + first)) : float4{};
  auto at = [&](int dim) { return dim < dims ? __ldg(row + dim) : 0.f; };
  return make_float4(at(first), at(first + 1), at(first + 2), at(first + 3));
}

__device__ inline float4 difference(float4 a, float4 b) {
  return make_float4(a.x - b.x, a.y - b.y, a.z - b.z, a.w - b.w);
}

__device__ inline float add_squares(float sum, float4 v) {
  return fmaf(v.w, v.w, fmaf(v.z, v.z, fmaf(v.y, v.y, fmaf(v.x, v.x, sum))));
}

__device__ inline float quad_sum(float value) {
  value += __shfl_xor_sync(ALL_LANES, value, 1);
  return value + __shfl_xor_sync(ALL_LANES, value, 2);
}

// Four dimensions of (row - origin) * scale as two pairs of halves. Adds their squares to `norm`.
__device__ inline uint2 to_halves(float4 row, float4 origin, float scale, float& norm) {
  float4 v = difference(row, origin);
  v = make_float4(v.x * scale, v.y * scale, v.z * scale, v.w * scale);
  norm = add_squares(norm, v);
  return make_uint2(pack_halves(v.x, v.y), pack_halves(v.z, v.w));
}

__device__ __noinline__ float distance_in_double(const float* point, const float* center, int dims) {
  double sum = 0;
  for (int dim = 0; dim < dims; dim++) {
    const double step = double(point[dim]) - double(center[dim]);
    sum += step * step;
  }
  return float(sqrt(sum));
}

// The best two centres so far, each as its distance's bits above its index, so that ties go to the lowest index.
struct Best {
  using Entry = unsigned long long;
  static constexpr Entry NONE = ~0ull;  // reads as a distance of NaN and the index UNSETTLED
  Entry first = NONE, second = NONE;

  __device__ float distance(int rank) const { return __int_as_float(int((rank ? second : first) >> 32)); }

  __device__ void merge(Best other) {
    second = min(max(first, other.first), min(second, other.second));
    first = min(first, other.first);
  }
  __device__ void merge_lanes(int step) {
    merge({__shfl_xor_sync(ALL_LANES, first, step), __shfl_xor_sync(ALL_LANES, second, step)});
  }

  // Measures those of COUNT centres from `start` that exist; there are at least COUNT `clusters` in all.
  // The whole warp calls it, and a quad shares its arguments.
  template <int DIMS, int COUNT>
  __device__ void measure(const float* point, const float* centers, int clusters, int start, Status* status) {
    const int member = threadIdx.x & 3, from = min(start, clusters - COUNT);  // so that no load needs a check
    centers += size_t(from) * DIMS;
    float sums[COUNT] = {};
    if (start < clusters) {
      const float *my_point = point + 4 * member, *my_centers = centers + 4 * member;
#pragma unroll(COUNT > 1 ? 2 : 8)
      for (int base = 0; base < DIMS; base += 16) {
        auto load = [&](const float* row) {
          if constexpr (DIMS % 16 == 0) return __ldg(reinterpret_cast<const float4*>(row + base));
          else return load_four(row - 4 * member, base + 4 * member, DIMS);
        };
        const float4 mine = load(my_point);
#pragma unroll
        for (int j = 0; j < COUNT; j++) sums[j] = add_squares(sums[j], difference(mine, load(my_centers + j * DIMS)));
      }
    }
    auto entry = [&](float sum, int j) -> Entry {
      if (from + j < start) return NONE;
      float distance = quick_sqrt(sum);
      if (!(sum > 1e-25f && sum < 1e35f)) {
        distance = distance_in_double(point, centers + j * DIMS, DIMS);
        if (!(distance < 3.4e38f)) status->not_finite = 1;
      }
      return Entry(unsigned(__float_as_int(distance))) << 32 | unsigned(from + j);
    };
    if constexpr (COUNT == 1) {
      merge({entry(quad_sum(sums[0]), 0), NONE});
    } else {  // each lane totals one centre in four, in the order of quad_sum
      auto trade = [&](float even, float odd, int step) {
        return (member & step ? odd : even) + __shfl_xor_sync(ALL_LANES, member & step ? even : odd, step);
      };
      Best found;
#pragma unroll
      for (int j = 0; j < COUNT; j += 4) {
        const float sum = trade(trade(sums[j], sums[j + 1], 1), trade(sums[j + 2], sums[j + 3], 1), 2);
        found.merge({entry(sum, j + member), NONE});
      }
      found.merge_lanes(1);
      found.merge_lanes(2);
      merge(found);
    }
  }

  template <int NEAREST, typename Index>
  __device__ void write(Index* indices, float* distances, size_t slot) const {
#pragma unroll
    for (int rank = 0; rank < NEAREST; rank++) {
      indices[slot * NEAREST + rank] = int(rank ? second : first);
      if (distances) distances[slot * NEAREST + rank] = distance(rank);
    }
  }
};

// Writes -2 * centre as fragments [book][tile][span][lane], and (1 - slack) |centre|^2 as [book][tile][lane % 4] in the
// layout of a product's sums. Columns are dealt so that the values that one lane sees form groups of `group` consecutive
// centres. One warp a block and tile. Every warp derives the same origin and scale from eight centres.
__global__ void pack_centers(const float* __restrict__ points, const float* __restrict__ books, int clusters, int dims,
                             int group, float slack, float* origin, Status* status, uint4* fragments, float* norms) {
  const int lane = threadIdx.x, column = lane / 4, member = lane & 3, spans = (dims + SPAN - 1) / SPAN;
  const int seen = 2 * blockIdx.x + column % 2, owner = column / 2;
  const int center = (seen / group * 4 + owner) * group + seen % group;
  const float* row = books + (size_t(blockIdx.y) * clusters + min(center, clusters - 1)) * dims;
  const float* sample = books + size_t(clusters) * gridDim.y * column / 8 * dims;
  const size_t tile = size_t(blockIdx.y) * gridDim.x + blockIdx.x;
  auto origin_at = [&](int dim) {
    auto mean = [](float value) {
      for (int step = 4; step < 32; step *= 2) value = value / 2 + __shfl_xor_sync(ALL_LANES, value, step) / 2;
      return value;
    };
    const float4 v = load_four(sample, dim, dims);
    return make_float4(mean(v.x), mean(v.y), mean(v.z), mean(v.w));
  };
  auto extent = [](float4 v) { return fmaxf(fmaxf(fabsf(v.x), fabsf(v.y)), fmaxf(fabsf(v.z), fabsf(v.w))); };

  float spread = 0, point_spread = 0;  // the first point's serves where the centres are all equal
  for (int base = 0; base < dims; base += 16) {
    const int dim = base + 4 * member;
    const float4 mean = origin_at(dim);
    spread = fmaxf(spread, extent(difference(load_four(sample, dim, dims), mean)));
    point_spread = fmaxf(point_spread, extent(difference(load_four(points, dim, dims), mean)));
    if (tile == 0 && column == 0) *reinterpret_cast<float4*>(origin + dim) = mean;
  }
  if (!__any_sync(ALL_LANES, spread > 0)) spread = point_spread;
  for (int step = 1; step < 32; step *= 2) spread = fmaxf(spread, __shfl_xor_sync(ALL_LANES, spread, step));
  const float scale = __int_as_float(min(max(255 - (__float_as_int(spread) >> 23), 1), 250) << 23);  // spread to 2..4
  if (tile == 0 && lane == 0) *status = {0, scale};

  uint4* mine = fragments + tile * spans * 32 + lane;
  float norm = 0;
  for (int span = 0; span < spans; span++) {
    const int dim = span * SPAN + 4 * member;
    const uint2 low = to_halves(load_four(row, dim, dims), origin_at(dim), -2 * scale, norm);
    const uint2 high = to_halves(load_four(row, dim + 16, dims), origin_at(dim + 16), -2 * scale, norm);
    mine[span * 32] = make_uint4(low.x, low.y, high.x, high.y);
  }
  norm = quad_sum(norm);
  const bool fits_half = norm < HALF_LIMIT * HALF_LIMIT;  // one that does not is always measured
  for (int span = 0; span < spans && !fits_half; span++) mine[span * 32] = make_uint4(0, 0, 0, 0);
  if (member < 2)
    norms[tile * 16 + 4 * owner + 2 * member + column % 2] =
        center >= clusters ? FAR : fits_half ? (1 - slack) * norm / 4 : -FAR;
}

constexpr int SEARCH_WARPS = 4, MOST_RESIDENT_DIMS = 256;

// STRIPS: tiles of 16 points a warp. Their fragments stay in registers if they fit, and else in `spill`.
// GROUP: centres under one bound. `distances` may be null. `fragments` and `norms` have a round of padding at the end.
template <int DIMS, int STRIPS, int GROUP, int NEAREST, typename Index>
__global__ void __launch_bounds__(32 * SEARCH_WARPS, DIMS <= 64 ? 4 : 3)
search(const float* __restrict__ points, long long count, const float* __restrict__ books, int book_count, int clusters,
       int tiles, float slack, const float* __restrict__ origin, Status* status, const uint4* __restrict__ fragments,
       const float* __restrict__ norms, uint4* spill, Index* indices, float* distances) {
  constexpr bool RESIDENT = DIMS <= MOST_RESIDENT_DIMS;
  constexpr int ROWS = 16 * STRIPS, KEEP = NEAREST + 2, SPANS = (DIMS + SPAN - 1) / SPAN, STEPS = (DIMS + 15) / 16;
  constexpr int TILES = !RESIDENT ? 4 : GROUP > 1 ? GROUP / 2 : 1;
  __shared__ float kept_keys[SEARCH_WARPS][KEEP][4][ROWS + 8], point_norms[SEARCH_WARPS][ROWS];
  const int lane = threadIdx.x & 31, warp = threadIdx.x / 32, quad = lane / 4, member = lane & 3;
  const long long first_row = (static_cast<long long>(blockIdx.x) * SEARCH_WARPS + warp) * ROWS;
  if (first_row >= count) return;
  const int rows = count - first_row < ROWS ? int(count - first_row) : ROWS;
  const float scale = status->scale;
  auto& kept = kept_keys[warp];
  points += first_row * DIMS;

  uint4 resident[RESIDENT ? STEPS : 1][STRIPS];
  auto point_fragment = [&](int step, int strip) -> uint4& {
    if constexpr (RESIDENT) return resident[step][strip];
    else return spill[((first_row / ROWS * STEPS + step) * STRIPS + strip) * 32 + lane];
  };
#pragma unroll
  for (int strip = 0; strip < STRIPS; strip++) {
    const int upper = 16 * strip + quad, lower = upper + 8;
    float upper_norm = 0, lower_norm = 0;
#pragma unroll(RESIDENT ? STEPS : 4)
    for (int step = 0; step < STEPS; step++) {
      const int dim = 16 * step + 4 * member;
      const float4 mean = load_four(origin, dim, DIMS);
      const uint2 a = to_halves(load_four(points + min(upper, rows - 1) * DIMS, dim, DIMS), mean, scale, upper_norm);
      const uint2 b = to_halves(load_four(points + min(lower, rows - 1) * DIMS, dim, DIMS), mean, scale, lower_norm);
      point_fragment(step, strip) = make_uint4(a.x, b.x, a.y, b.y);
    }
    upper_norm = quad_sum(upper_norm), lower_norm = quad_sum(lower_norm);
    if (member == 0) point_norms[warp][upper] = upper_norm, point_norms[warp][lower] = lower_norm;
  }

  // A key is a group's least bound, less the point's own norm, with the group's number in its low bits.
  const int groups = 2 * tiles / GROUP, number_mask = (2 << (31 - __clz(max(groups - 1, 1)))) - 1;
  const float key_error = (number_mask + 1) * 0x1p-23f, underflow_error = DIMS * 0x1p-32f;

  for (int book = blockIdx.y; book < book_count; book += gridDim.y) {
    const uint4* fragment = fragments + size_t(book) * tiles * SPANS * 32 + lane;
    const float* book_norms = norms + size_t(book) * tiles * 16;
    const float4* norm = reinterpret_cast<const float4*>(book_norms) + member;
    float keys[2 * STRIPS][KEEP];
#pragma unroll
    for (int i = 0; i < 2 * STRIPS * KEEP; i++) keys[i / KEEP][i % KEEP] = FAR;
    auto keep = [&](int row, float bound, int number) {
      float key = __int_as_float((__float_as_int(bound) & ~number_mask) | number);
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
    for (int tile = 0; tile < tiles; tile += TILES, fragment += TILES * SPANS * 32, norm += 4 * TILES) {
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
            const unsigned operand[4] = {a[half][strip].x, a[half][strip].y, a[half][strip].z, a[half][strip].w};
            if (2 * span + half < STEPS)
              mma(sums[strip][t], operand, half ? centers.z : centers.x, half ? centers.w : centers.y);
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
          keep(row, least, unsigned(2 * tile + seen) / GROUP);
        }
      }
    }
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 2 * STRIPS * KEEP; i++) kept[i % KEEP][member][8 * (i / KEEP) + quad] = keys[i / KEEP][i % KEEP];
    __syncwarp();

    const float* centers = books + size_t(book) * clusters * DIMS;
    const size_t first_slot = size_t(book) * count + first_row;
    auto fits_half = [&](int row) { return point_norms[warp][row] < HALF_LIMIT * HALF_LIMIT; };

    // Rows that need measuring, one bit each. Where only the label is wanted, a clear winner needs none.
    unsigned long long open = 0;
#pragma unroll
    for (int base = 0; base < ROWS; base += 32) {
      const int row = base + lane;
      bool is_open = row < rows;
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
        const float margin = 2.01f * slack * (point_norms[warp][row] + center_norm) + 2 * underflow_error +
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
      const float point_bound = (1 - slack) * point_norms[warp][row] - underflow_error;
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
        best.measure<DIMS, GROUP>(points + row * DIMS, centers, clusters, active ? first : clusters, status);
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
    if (clusters < AT_ONCE) best.measure<DIMS, 1>(point, centers, clusters, quad, status);
    else
      for (int first = 0; first < clusters; first += PLAIN_THREADS / 4 * AT_ONCE)
        best.measure<DIMS, AT_ONCE>(point, centers, clusters, first + quad * AT_ONCE, status);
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
