// The nearest one or two centres of each point, in each of several codebooks, exactly.
//
// Tensor cores give a lower bound on every squared distance from half-precision products. A warp owns a few dozen
// points and streams all centres past them; the four lanes of a quad share a point and see a quarter of the centres
// each. Comparisons, not products, are the limit, so a lane keeps only the least bound of each group of centres and
// only its KEEP best groups. The quad then measures groups in float32, best bound first, until no bound is left
// under the distances it has found. The rare point whose lane runs out of groups goes to `search_all`.
#include "../runtime/ptx.cuh"

constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr int SPAN = 32;        // dimensions in one 16-byte fragment a lane: two products
constexpr int SAMPLE = 32;      // rows that fix the origin
constexpr int UNSETTLED = -1;
constexpr float FAR = 3e38f;    // the bound of padding; finite, since its low bits are overwritten
constexpr float HALF_LIMIT = 6e4f;

// Zeroed by the host. The spreads are the bits of non-negative floats, which order like integers.
struct Status {
  int not_finite, center_spread, point_spread;

  // The power of two that brings the centres, less the origin, to about 2^7: mid-range for half precision.
  __device__ float scale() const {
    const int exponent = (center_spread ? center_spread : point_spread) >> 23;
    return __int_as_float(min(max(261 - exponent, 1), 250) << 23);
  }
};

// Four dimensions of a row from `first` on; zeros past its end.
__device__ inline float4 load_four(const float* row, int first, int dims) {
  if (dims % 4 == 0) return first < dims ? *reinterpret_cast<const float4*>(row + first) : make_float4(0, 0, 0, 0);
  auto at = [&](int dim) { return dim < dims ? row[dim] : 0.f; };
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

// A lane's four dimensions of (row - origin) * scale as two pairs of halves. Adds their squares to `norm`.
__device__ inline uint2 to_halves(const float* row, const float* origin, int first, int dims, float scale, float& norm) {
  float4 v = difference(load_four(row, first, dims), load_four(origin, first, dims));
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

// The best two centres so far. Ties go to the lowest index.
struct Best {
  float distance[2] = {FAR, FAR};
  int index[2] = {UNSETTLED, UNSETTLED};

  __device__ bool beats(int rank, float candidate, int center) const {
    return candidate < distance[rank] || (candidate == distance[rank] && center < index[rank]);
  }
  __device__ void offer(float candidate, int center) {
    if (beats(0, candidate, center)) {
      distance[1] = distance[0], index[1] = index[0];
      distance[0] = candidate, index[0] = center;
    } else if (beats(1, candidate, center)) {
      distance[1] = candidate, index[1] = center;
    }
  }
  // Measures centres first..first + COUNT, those below `end`. The whole warp calls it; a quad shares its arguments.
  template <int COUNT>
  __device__ void measure(const float* point, const float* centers, int first, int end, int dims) {
    float sums[COUNT] = {};
    if (first < end) {
#pragma unroll 2
      for (int dim = 4 * (threadIdx.x & 3); dim < dims; dim += 16) {
        const float4 mine = load_four(point, dim, dims);
#pragma unroll
        for (int j = 0; j < COUNT; j++)
          sums[j] = add_squares(
              sums[j], difference(mine, load_four(centers + size_t(min(first + j, end - 1)) * dims, dim, dims)));
      }
    }
#pragma unroll
    for (int j = 0; j < COUNT; j++) {
      const float sum = quad_sum(sums[j]);
      if (first + j >= end) continue;
      const bool in_range = sum > 1e-25f && sum < 1e35f;
      offer(in_range ? quick_sqrt(sum) : distance_in_double(point, centers + size_t(first + j) * dims, dims), first + j);
    }
  }
  template <int NEAREST, typename Index>
  __device__ void write(Index* indices, float* distances, size_t slot) const {
#pragma unroll
    for (int rank = 0; rank < NEAREST; rank++) {
      indices[slot * NEAREST + rank] = index[rank];
      if (distances) distances[slot * NEAREST + rank] = distance[rank];
    }
  }
};

// Chooses an origin among the centres and finds how far they lie from it. A thread owns one dimension of some rows.
__global__ void find_frame(const float* points, long long count, const float* centers, int total_centers, int dims,
                           float* origin, Status* status) {
  const int dim = blockIdx.y * 32 + (threadIdx.x & 31), warps = blockDim.x / 32, warp = threadIdx.x / 32;
  float center_spread = 0, point_spread = 0;
  if (dim < dims) {
    float mean = 0;
    const float first = centers[dim];  // averaging steps from it keeps equal centres at a spread of exactly zero
#pragma unroll
    for (int i = 0; i < SAMPLE; i++) mean += (centers[size_t(i) * total_centers / SAMPLE * dims + dim] - first) / SAMPLE;
    mean += first;
    for (int center = blockIdx.x * warps + warp; center < total_centers; center += gridDim.x * warps) {
      const float spread = fabsf(centers[size_t(center) * dims + dim] - mean);
      if (!(spread < FAR)) status->not_finite = 1;
      center_spread = fmaxf(center_spread, spread);
    }
    if (blockIdx.x == 0) {
      origin[dim] = mean;
      point_spread = fabsf(points[size_t(count * warp / warps) * dims + dim] - mean);
    }
  }
  for (int step = 1; step < 32; step *= 2) {
    center_spread = fmaxf(center_spread, __shfl_xor_sync(ALL_LANES, center_spread, step));
    point_spread = fmaxf(point_spread, __shfl_xor_sync(ALL_LANES, point_spread, step));
  }
  if ((threadIdx.x & 31) == 0) {
    atomicMax(&status->center_spread, __float_as_int(center_spread));
    if (blockIdx.x == 0) atomicMax(&status->point_spread, __float_as_int(point_spread));
  }
}

// Writes -2 * centre as fragments [book][tile][span][lane], and (1 - slack) |centre|^2 as [book][tile][column].
// Columns are dealt so that the values that one lane sees in a row form groups of `group` consecutive centres.
// One warp a block and tile.
__global__ void pack_centers(const float* books, int clusters, int dims, int group, float slack, const float* origin,
                             const Status* status, uint4* fragments, float* norms) {
  const int lane = threadIdx.x, column = lane / 4, spans = (dims + SPAN - 1) / SPAN;
  const int seen = 2 * blockIdx.x + column % 2, owner = column / 2;
  const int center = (seen / group * 4 + owner) * group + seen % group;
  const float* row = books + (size_t(blockIdx.y) * clusters + min(center, clusters - 1)) * dims;
  const size_t tile = size_t(blockIdx.y) * gridDim.x + blockIdx.x;
  const float scale = -2 * status->scale();
  float norm = 0;
  for (int span = 0; span < spans; span++) {
    const uint2 low = to_halves(row, origin, span * SPAN + 4 * (lane & 3), dims, scale, norm);
    const uint2 high = to_halves(row, origin, span * SPAN + 16 + 4 * (lane & 3), dims, scale, norm);
    fragments[(tile * spans + span) * 32 + lane] = make_uint4(low.x, low.y, high.x, high.y);
  }
  norm = quad_sum(norm) / 4;
  if ((lane & 3) == 0) norms[tile * 8 + column] = center < clusters ? (1 - slack) * norm : FAR;
}

constexpr int SEARCH_WARPS = 4;

// SPANS: dimensions / 32, rounded up, if the points' fragments fit in registers; else 0, and they live in `spill`.
// STRIPS: tiles of 16 points a warp. GROUP: centres under one bound. `distances` may be null.
template <int SPANS, int STRIPS, int GROUP, int NEAREST, typename Index>
__global__ void __launch_bounds__(32 * SEARCH_WARPS, 4)
search(const float* __restrict__ points, long long count, const float* __restrict__ books, int book_count, int clusters,
       int dims, int tiles, float slack, const float* __restrict__ origin, const Status* __restrict__ status,
       const uint4* __restrict__ fragments, const float* __restrict__ norms, uint4* spill, Index* indices,
       float* distances) {
  constexpr int ROWS = 16 * STRIPS, KEEP = NEAREST + 2, TILES = GROUP > 1 ? GROUP / 2 : SPANS ? 1 : 4;
  __shared__ float kept_keys[SEARCH_WARPS][KEEP][4][ROWS + 8], point_norms[SEARCH_WARPS][ROWS];
  const int lane = threadIdx.x & 31, warp = threadIdx.x / 32, quad = lane / 4, member = lane & 3;
  const long long first_row = (static_cast<long long>(blockIdx.x) * SEARCH_WARPS + warp) * ROWS;
  if (first_row >= count) return;
  const int rows = count - first_row < ROWS ? int(count - first_row) : ROWS;
  const int spans = SPANS ? SPANS : (dims + SPAN - 1) / SPAN;
  const float scale = status->scale();
  auto& kept = kept_keys[warp];
  points += first_row * dims;

  uint4 resident[SPANS ? 2 * SPANS : 1][STRIPS];
  auto point_fragment = [&](int step, int strip) -> uint4& {
    if constexpr (SPANS > 0) return resident[step][strip];
    else return spill[((first_row / ROWS * 2 * spans + step) * STRIPS + strip) * 32 + lane];
  };
#pragma unroll
  for (int strip = 0; strip < STRIPS; strip++) {
    const int upper = 16 * strip + quad, lower = upper + 8;
    float upper_norm = 0, lower_norm = 0;
#pragma unroll
    for (int step = 0; step < 2 * spans; step++) {
      const int dim = 16 * step + 4 * member;
      const uint2 a = to_halves(points + size_t(min(upper, rows - 1)) * dims, origin, dim, dims, scale, upper_norm);
      const uint2 b = to_halves(points + size_t(min(lower, rows - 1)) * dims, origin, dim, dims, scale, lower_norm);
      point_fragment(step, strip) = make_uint4(a.x, b.x, a.y, b.y);
    }
    upper_norm = quad_sum(upper_norm), lower_norm = quad_sum(lower_norm);
    if (member == 0) point_norms[warp][upper] = upper_norm, point_norms[warp][lower] = lower_norm;
  }

  // A key is a group's least bound, less the point's own norm, with the group's number in its low bits.
  const int groups = 2 * tiles / GROUP, number_mask = (2 << (31 - __clz(max(groups - 1, 1)))) - 1;
  const float key_error = (number_mask + 1) * 0x1p-23f, underflow_error = dims * 0x1p-32f;

  for (int book = blockIdx.y; book < book_count; book += gridDim.y) {
    const uint4* fragment = fragments + size_t(book) * tiles * spans * 32 + lane;
    const float* book_norms = norms + size_t(book) * tiles * 8;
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

#pragma unroll 1
    for (int tile = 0; tile < tiles; tile += TILES, fragment += TILES * spans * 32) {
      float sums[STRIPS][TILES][4];
#pragma unroll
      for (int t = 0; t < TILES; t++) {
        const float2 norm = reinterpret_cast<const float2*>(book_norms)[(tile + t) * 4 + member];
#pragma unroll
        for (int i = 0; i < 4 * STRIPS; i++) sums[i / 4][t][i % 4] = i % 2 ? norm.y : norm.x;
      }
#pragma unroll
      for (int span = 0; span < spans; span++) {
        uint4 b[TILES];
#pragma unroll
        for (int t = 0; t < TILES; t++) b[t] = fragment[(t * spans + span) * 32];
#pragma unroll
        for (int strip = 0; strip < STRIPS; strip++) {
          const uint4 low = point_fragment(2 * span, strip), high = point_fragment(2 * span + 1, strip);
          const unsigned first[4] = {low.x, low.y, low.z, low.w}, second[4] = {high.x, high.y, high.z, high.w};
#pragma unroll
          for (int t = 0; t < TILES; t++) mma(sums[strip][t], first, b[t].x, b[t].y);
#pragma unroll
          for (int t = 0; t < TILES; t++) mma(sums[strip][t], second, b[t].z, b[t].w);
        }
      }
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

    const float* centers = books + size_t(book) * clusters * dims;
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
        const float center_norm = book_norms[seen / 2 * 8 + 2 * owner + seen % 2];
        const float margin = 2.01f * slack * (point_norms[warp][row] + center_norm) + 2 * underflow_error +
                             key_error * (fabsf(best) + fabsf(runner_up));
        is_open = !(runner_up - best > margin);
        if (!is_open) indices[first_slot + row] = 4 * seen + owner;
      }
      open |= static_cast<unsigned long long>(__ballot_sync(ALL_LANES, is_open)) << base;
    }

    while (open) {
      int row = -1;
#pragma unroll
      for (int q = 0; q < 8; q++, open &= open - 1)
        if (q == quad) row = __ffsll(open) - 1;
      const bool has_row = row >= 0;
      row = max(row, 0);
      const float point_bound = (1 - slack) * point_norms[warp][row] - underflow_error;
      Best best;
      bool active = has_row && fits_half(row), ran_out = false;
      for (int used = 0;;) {
        const float mine = used < KEEP ? kept[used][member][row] : FAR;
        float key = fminf(mine, __shfl_xor_sync(ALL_LANES, mine, 1));
        key = fminf(key, __shfl_xor_sync(ALL_LANES, key, 2));
        const int owner = __ffs(__ballot_sync(ALL_LANES, mine == key) >> (4 * quad)) - 1;
        const float reach = best.distance[NEAREST - 1] * scale;
        active = active && key < FAR / 2 && key - key_error * fabsf(key) + point_bound <= reach * reach;
        if (!__any_sync(ALL_LANES, active)) break;
        if (active && member == owner) ran_out = ++used == KEEP && groups > KEEP;
        const int first = ((__float_as_int(key) & number_mask) * 4 + owner) * GROUP;
        best.measure<GROUP>(points + size_t(row) * dims, centers, first, active ? clusters : 0, dims);
      }
      if (__ballot_sync(ALL_LANES, ran_out) >> (4 * quad) & 15) best = Best();
      if (has_row && member == 0) best.write<NEAREST>(indices, distances, first_slot + row);
    }
  }
}

constexpr int PLAIN_THREADS = 256;

// Measures every centre for the points marked UNSETTLED; on cards without tensor cores that is all of them.
// A block looks at `share` slots at a time, and all its quads work on each marked one.
template <int NEAREST, typename Index>
__global__ void __launch_bounds__(PLAIN_THREADS)
search_all(const float* points, long long count, const float* books, int book_count, int clusters, int dims, int share,
           Status* status, Index* indices, float* distances) {
  constexpr int QUADS = PLAIN_THREADS / 4, AT_ONCE = 4;
  __shared__ int marked_count, found_index[2][QUADS];
  __shared__ float found_distance[2][QUADS];
  int* marked = dynamic_shared<int>();
  const size_t first_slot = size_t(blockIdx.x) * share, slots = size_t(count) * book_count;
  if (threadIdx.x == 0) marked_count = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < share && first_slot + i < slots; i += PLAIN_THREADS)
    if (indices[(first_slot + i) * NEAREST + NEAREST - 1] == UNSETTLED) marked[atomicAdd(&marked_count, 1)] = i;
  __syncthreads();

  for (int i = 0; i < marked_count; i++) {
    const size_t slot = first_slot + marked[i];
    const float *point = points + slot % count * dims, *centers = books + slot / count * clusters * dims;
    const int quad = threadIdx.x / 4;
    Best best;
    for (int first = 0; first < clusters; first += QUADS * AT_ONCE)
      best.measure<AT_ONCE>(point, centers, first + quad * AT_ONCE, clusters, dims);
    if (threadIdx.x % 4 < 2) {
      const bool second = threadIdx.x % 4;
      found_distance[second][quad] = second ? best.distance[1] : best.distance[0];
      found_index[second][quad] = second ? best.index[1] : best.index[0];
    }
    __syncthreads();
    if (threadIdx.x == 0) {
      for (int other = 1; other < min(QUADS, (clusters + AT_ONCE - 1) / AT_ONCE); other++)
        for (int rank = 0; rank < NEAREST; rank++) best.offer(found_distance[rank][other], found_index[rank][other]);
      if (best.index[NEAREST - 1] == UNSETTLED) {  // no distance was finite
        status->not_finite = 1;
        best.index[0] = best.index[1] = 0;
      }
      best.write<NEAREST>(indices, distances, slot);
    }
    __syncthreads();
  }
}
