// The nearest one or two centres, exactly and in one launch, for codebooks small enough to stay in shared memory.
//
// Each block packs all centres once, and its warps then take turns at the points. A warp holds in registers the scores
// of its points against up to 128 centres, so it can first find the least and then mark, one bit each, the centres that
// the rounding error cannot rule out. That takes fewer comparisons than keeping a sorted few. A lone candidate is
// the label. Other points wait in the warp's queue until there are eight, one a quad, to measure in float32.
#include "bounds.cuh"

// A point's candidates in one codebook. Bit b of mask m stands for centre 4 b + m.
template <typename Mask>
struct Doubt {
  long long row;
  int book;
  Mask masks[4];
};

template <typename Mask>
__device__ inline Mask first_bits(int count) {
  return count >= 8 * sizeof(Mask) ? ~Mask(0) : (Mask(1) << count) - 1;
}

template <typename Mask>
__device__ inline int lowest_bit(Mask mask) {
  return (sizeof(Mask) == 4 ? __ffs(mask) : __ffsll(mask)) - 1;
}

__device__ inline float quad_min(float value) {
  value = fminf(value, __shfl_xor_sync(ALL_LANES, value, 1));
  return fminf(value, __shfl_xor_sync(ALL_LANES, value, 2));
}

// The two least of the scores seen.
struct Least {
  float first = FAR, second = FAR;

  __device__ void merge(float low, float high) {
    second = fminf(fmaxf(first, low), fminf(second, high));
    first = fminf(first, low);
  }
  __device__ float in_quad(int rank) const {
    if (rank == 0) return quad_min(first);
    Least all = *this;
#pragma unroll
    for (int step = 1; step < 4; step *= 2)
      all.merge(__shfl_xor_sync(ALL_LANES, all.first, step), __shfl_xor_sync(ALL_LANES, all.second, step));
    return all.second;
  }
};

// Measures a quad's candidates. The whole warp calls it.
// `are_two`: two or more are likely, so two are taken at once.
template <int DIMS, typename Mask>
__device__ inline Best measure_candidates(const float* point, const float* centers, Mask mask, bool are_two,
                                          int* not_finite) {
  constexpr int STEPS = (DIMS + 15) / 16, NO_CENTER = 1 << 20;
  const int member = threadIdx.x & 3;
  // Every other quad swaps even and odd steps, or all would read the same cache banks. Their sums meet only at the end.
  const int swap = STEPS % 2 ? 0 : threadIdx.x / 4 % 2 * 16;
  auto load = [&](const float* row, int step) { return load_step<DIMS>(row, step & ~1, step % 2 ? 16 - swap : swap); };
  float4 mine[STEPS];
#pragma unroll
  for (int step = 0; step < STEPS; step++) mine[step] = load(point, step);

  auto take = [&] {
    const int own = mask ? 4 * lowest_bit(mask) + member : NO_CENTER;
    int lowest = min(own, __shfl_xor_sync(ALL_LANES, own, 1));
    lowest = min(lowest, __shfl_xor_sync(ALL_LANES, lowest, 2));
    if (own == lowest) mask &= mask - 1;
    return lowest;
  };
  auto own_squares = [&](int index) {
    const float* center = centers + index % NO_CENTER * DIMS;
    float sums[2] = {};
#pragma unroll
    for (int step = 0; step < STEPS; step++)
      sums[step % 2] = add_squares(sums[step % 2], difference(mine[step], load(center, step)));
    return sums[0] + sums[1];
  };
  auto found = [&](float sum, int index) {
    Best one;
    if (index != NO_CENTER) one.first = Best::entry_of<DIMS>(sum, point, centers + index * DIMS, index, not_finite);
    return one;
  };

  Best best;
  if (are_two) {  // even lanes total the first, and odd lanes the second, in the order of quad_sum
    const bool odd = member % 2;
    const int first = take(), second = take();
    const float of_first = own_squares(first), of_second = own_squares(second);
    const float sum = (odd ? of_second : of_first) + __shfl_xor_sync(ALL_LANES, odd ? of_first : of_second, 1);
    best = found(sum + __shfl_xor_sync(ALL_LANES, sum, 2), odd ? second : first);
    best.merge({__shfl_xor_sync(ALL_LANES, best.first, 1), Best::NONE});
  }
  while (__any_sync(ALL_LANES, mask != 0)) {
    const int index = take();
    best.merge(found(quad_sum(own_squares(index)), index));
  }
  return best;
}

// A warp takes STRIPS x 16 points at a time. A codebook is CHUNKS x TILES x 8 centres, and `Mask` has a bit for a
// quarter of them. `distances` may be null.
template <int DIMS, int WARPS, int STRIPS, int CHUNKS, int TILES, typename Mask, int NEAREST, typename Index>
__global__ void __launch_bounds__(32 * WARPS, 1)
search_few(const float* __restrict__ points, long long count, const float* __restrict__ books, int book_count,
           int clusters, float slack, int* not_finite, Index* indices, float* distances) {
  constexpr int ROWS = 16 * STRIPS, SPANS = (DIMS + SPAN - 1) / SPAN, STEPS = (DIMS + 15) / 16;
  constexpr int BOOK_TILES = CHUNKS * TILES;
  // A centre too long for half precision scores above MOST_LIMIT for any point within MOST_NORM, so it counts as FAR.
  constexpr float MOST_NORM = 1e8f, MOST_LIMIT = 2e8f;
  __shared__ __align__(16) float origin[SPANS * SPAN];
  __shared__ float block_scale;
  __shared__ int largest_norm_bits;
  auto* queues = dynamic_shared<Doubt<Mask>[ROWS + 8]>();
  uint4* fragments = reinterpret_cast<uint4*>(queues + WARPS);
  float* starts = reinterpret_cast<float*>(fragments + book_count * BOOK_TILES * SPANS * 32);
  const int lane = threadIdx.x & 31, quad = lane / 4, member = lane & 3;
  const int warp = __shfl_sync(ALL_LANES, threadIdx.x / 32, 0);  // so that the compiler knows that lanes stay together
  const long long first_turn = (warp * gridDim.x + blockIdx.x) * ROWS, stride = gridDim.x * WARPS * ROWS;
  auto origin_at = [&](int dim) { return *reinterpret_cast<const float4*>(origin + dim); };
  auto fetch_ahead = [&](long long first_row) {
    constexpr int LINE = 32;  // floats
#pragma unroll
    for (int base = 0; base < ROWS * DIMS; base += 32 * LINE) {
      const int at = base + lane * LINE;
      if (at < ROWS * DIMS && first_row + ROWS <= count) prefetch(points + first_row * DIMS + at);
    }
  };

  fetch_ahead(first_turn);
  if (warp == 0) {
    if (STEPS % 2 && lane < 16) origin[SPANS * SPAN - 1 - lane] = 0;
    const float scale = Frame(books, book_count * clusters, DIMS).scale(points, origin);
    if (lane == 0) block_scale = scale, largest_norm_bits = 0;
  }
  __syncthreads();
  const float scale = block_scale;
  for (int tile = warp; tile < book_count * BOOK_TILES; tile += WARPS) {
    const int center = center_to_pack(tile % BOOK_TILES, 1);
    const float* row = books + (tile / BOOK_TILES * clusters + min(center, clusters - 1)) * DIMS;
    const float norm = pack_center(row, DIMS, origin_at, scale, fragments + tile * SPANS * 32);
    pack_start(center < clusters && norm < FAR ? (1 - slack) * norm : FAR, starts + tile * 16);
    if (norm < FAR && member == 0) atomicMax(&largest_norm_bits, __float_as_int(norm));
#pragma unroll 1
    for (int dim = member; dim < DIMS && !(norm < FAR); dim += 4)
      if (row[dim] * 0 != 0) *not_finite = 1;
  }
  __syncthreads();
  const float largest_norm = __int_as_float(largest_norm_bits);
  const Mask every_center = first_bits<Mask>((clusters + 3 - member) / 4);

  auto& queue = queues[warp];
  int queued = 0;
  auto settle = [&](int leave) {
    __syncwarp();
    for (; queued > leave; queued = max(queued - 8, 0)) {
      const Doubt<Mask>& doubt = queue[max(queued - 1 - quad, 0)];
      const float *point = points + doubt.row * DIMS, *centers = books + doubt.book * clusters * DIMS;
      const Mask mask = quad < queued ? doubt.masks[member] : 0;
      const Best best = measure_candidates<DIMS>(point, centers, mask, NEAREST == 2 || !distances, not_finite);
      if (quad < queued && member == 0) best.write<NEAREST>(indices, distances, doubt.book * count + doubt.row);
    }
    __syncwarp();
  };

  for (long long first_row = first_turn; first_row < count; first_row += stride) {
    const int rows = count - first_row < ROWS ? int(count - first_row) : ROWS;
    uint4 operands[STRIPS][STEPS];
    float norms[2 * STRIPS] = {};
#pragma unroll
    for (int i = 0; i < STRIPS * STEPS; i++) {
      const int strip = i / STEPS, step = i % STEPS, upper = 16 * strip + quad;
      auto load = [&](int row) { return load_step<DIMS>(points + (first_row + min(row, rows - 1)) * DIMS, step); };
      operands[strip][step] =
          point_operand(load(upper), load(upper + 8), origin_at(16 * step + 4 * member), scale, norms + 2 * strip);
    }
    fetch_ahead(first_row + stride);
#pragma unroll
    for (int row = 0; row < 2 * STRIPS; row++) norms[row] = quad_sum(norms[row]);

    for (int book = 0; book < book_count; book++) {
      Least least[2 * STRIPS];
      Mask masks[2 * STRIPS] = {};
      bool is_bounded[2 * STRIPS];
#pragma unroll 1
      for (int chunk = 0; chunk < CHUNKS; chunk++) {
        const int first_tile = book * BOOK_TILES + chunk * TILES;
        float scores[STRIPS][TILES][4];
#pragma unroll
        for (int t = 0; t < TILES; t++) {
          const float4 packed = reinterpret_cast<const float4*>(starts)[4 * (first_tile + t) + member];
          const float start[4] = {packed.x, packed.y, packed.z, packed.w};
#pragma unroll
          for (int i = 0; i < 4 * STRIPS; i++) scores[i / 4][t][i % 4] = start[i % 4];
#pragma unroll
          for (int span = 0; span < SPANS; span++) {
            const uint4 centers = fragments[((first_tile + t) * SPANS + span) * 32 + lane];
#pragma unroll
            for (int i = 0; i < 2 * STRIPS; i++) {
              const int step = 2 * span + i / STRIPS, strip = i % STRIPS;
              if (step < STEPS) multiply(scores[strip][t], operands[strip][step], centers, step % 2);
            }
          }
        }
#pragma unroll
        for (int row = 0; row < 2 * STRIPS; row++) {
          auto score = [&](int seen) { return scores[row / 2][seen / 2][2 * (row % 2) + seen % 2]; };
          const float least_before = least[row].first;
#pragma unroll
          for (int seen = 0; seen < 2 * TILES; seen += 2)
            least[row].merge(fminf(score(seen), score(seen + 1)), fmaxf(score(seen), score(seen + 1)));
          // The best centres' norms are not known here, but |c|^2 <= 2 |x|^2 + 2 |x - c|^2.
          const float best = least[row].in_quad(NEAREST - 1);
          const float center_norm = fminf(largest_norm, 4.1f * norms[row] + 2.02f * best + DIMS * 8 * UNDERFLOW_ERROR);
          const float limit = best + 2.01f * slack * (norms[row] + center_norm) + 2 * DIMS * UNDERFLOW_ERROR;
          unsigned under = 0;
#pragma unroll
          for (int seen = 2 * TILES - 1; seen >= 0; seen--)  // each shifts a sign in
            under = __funnelshift_l(__float_as_uint(score(seen) - limit), under, 1);
          masks[row] = (CHUNKS > 1 && least_before < limit ? masks[row] : 0) | Mask(under) << 2 * TILES * chunk;
          is_bounded[row] = norms[row] < MOST_NORM && limit < MOST_LIMIT;
        }
      }

#pragma unroll
      for (int i = 0; i < 2 * STRIPS; i++) {
        const int row = 8 * i + quad;
        const Mask mask = is_bounded[i] ? masks[i] : every_center;
        bool in_doubt = row < rows;
        if (NEAREST == 1 && !distances) {
          const unsigned holders = __ballot_sync(ALL_LANES, mask != 0) & ~(1u << lane);
          const bool is_alone = mask && is_bounded[i] && !(mask & mask - 1) && !(holders >> 4 * quad & 15);
          if (is_alone && in_doubt) indices[book * count + first_row + row] = 4 * lowest_bit(mask) + member;
          in_doubt &= !(__ballot_sync(ALL_LANES, is_alone) >> 4 * quad & 15);
        }
        const unsigned doubts = __ballot_sync(ALL_LANES, in_doubt);
        if (in_doubt) {
          Doubt<Mask>& doubt = queue[queued + __popc(doubts & (1u << 4 * quad) - 1) / 4];
          doubt.row = first_row + row, doubt.book = book, doubt.masks[member] = mask;
        }
        queued += __popc(doubts) / 4;
      }
      settle(first_row + stride >= count && book == book_count - 1 ? 0 : 7);
    }
  }
}
