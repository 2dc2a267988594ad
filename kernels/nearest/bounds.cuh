// Lower bounds on squared distances from half-precision products: the coordinates, and the tensor cores' operands.
//
// A centre's score for a point x is (1 - slack) |c|^2 - 2 x.c. With (1 - slack) |x|^2 added it is a lower bound, and
// 2 slack (|x|^2 + |c|^2) more make it an upper one.
#include "exact.cuh"

constexpr int SPAN = 32;      // dimensions in one 16-byte fragment a lane: two products
constexpr float FAR = 1e38f;  // the score of padding; finite, so that its low bits can be overwritten
constexpr float HALF_LIMIT = 6e4f;
constexpr float UNDERFLOW_ERROR = 0x1p-32f;  // for each dimension

// Four dimensions of (row - origin) * scale as two pairs of halves. Adds their squares to `norm`.
__device__ inline uint2 to_halves(float4 row, float4 origin, float scale, float& norm) {
  float4 v = difference(row, origin);
  v = make_float4(v.x * scale, v.y * scale, v.z * scale, v.w * scale);
  norm = add_squares(norm, v);
  return make_uint2(pack_halves(v.x, v.y), pack_halves(v.z, v.w));
}

// The same four dimensions of two points, 8 rows apart in a strip of 16, as the left operand of a product.
__device__ inline uint4 point_operand(float4 upper, float4 lower, float4 origin, float scale, float* norms) {
  const uint2 a = to_halves(upper, origin, scale, norms[0]), b = to_halves(lower, origin, scale, norms[1]);
  return make_uint4(a.x, b.x, a.y, b.y);
}

// One product: `second` picks the half of a span.
__device__ inline void multiply(float (&sums)[4], uint4 points, uint4 centers, bool second) {
  const unsigned operand[4] = {points.x, points.y, points.z, points.w};
  mma(sums, operand, second ? centers.z : centers.x, second ? centers.w : centers.y);
}

// An origin and a scale that bring the data into the range of half precision. Any warp derives the same ones, from
// eight of the centres: a quad holds one.
struct Frame {
  const float* sample;
  int dims;

  __device__ Frame(const float* centers, size_t count, int dims)
      : sample(centers + count * (threadIdx.x % 32 / 4) / 8 * dims), dims(dims) {}

  __device__ float4 origin(int dim) const {
    auto mean = [](float value) {
      for (int step = 4; step < 32; step *= 2) value = value / 2 + __shfl_xor_sync(ALL_LANES, value, step) / 2;
      return value;
    };
    const float4 v = load_four(sample, dim, dims);
    return make_float4(mean(v.x), mean(v.y), mean(v.z), mean(v.w));
  }

  // The power of two that makes the spread 2 to 4. A point's serves where the centres are all equal.
  // Also writes the origin to `saved`, unless that is null.
  __device__ float scale(const float* point, float* saved) const {
    auto extent = [](float4 v) { return fmaxf(fmaxf(fabsf(v.x), fabsf(v.y)), fmaxf(fabsf(v.z), fabsf(v.w))); };
    float spread = 0, point_spread = 0;
#pragma unroll 4
    for (int base = 0; base < dims; base += 16) {
      const int dim = base + 4 * (threadIdx.x & 3);
      const float4 mean = origin(dim);
      spread = fmaxf(spread, extent(difference(load_four(sample, dim, dims), mean)));
      point_spread = fmaxf(point_spread, extent(difference(load_four(point, dim, dims), mean)));
      if (saved && threadIdx.x % 32 < 4) *reinterpret_cast<float4*>(saved + dim) = mean;
    }
    if (!__any_sync(ALL_LANES, spread > 0)) spread = point_spread;
    for (int step = 1; step < 32; step *= 2) spread = fmaxf(spread, __shfl_xor_sync(ALL_LANES, spread, step));
    return __int_as_float(min(max(255 - (__float_as_int(spread) >> 23), 1), 250) << 23);
  }
};

// The centre that this lane's quad packs into a tile of eight. Columns are dealt so that the scores that one lane of a
// search sees form groups of `group` consecutive centres.
__device__ inline int center_to_pack(int tile, int group) {
  const int column = threadIdx.x % 32 / 4, seen = 2 * tile + column % 2;
  return (seen / group * 4 + column / 2) * group + seen % group;
}

// Writes -2 * centre to a tile's `fragments`, [span][lane], and returns |centre|^2. A centre that does not fit half
// precision gives zeros and infinity. The whole warp calls it, each quad with its centre.
template <typename Origin>
__device__ inline float pack_center(const float* center, int dims, Origin origin, float scale, uint4* fragments) {
  const int lane = threadIdx.x % 32, spans = (dims + SPAN - 1) / SPAN;
  float norm = 0;
#pragma unroll 2
  for (int span = 0; span < spans; span++) {
    const int dim = span * SPAN + 4 * (lane & 3);
    const uint2 low = to_halves(load_four(center, dim, dims), origin(dim), -2 * scale, norm);
    const uint2 high = to_halves(load_four(center, dim + 16, dims), origin(dim + 16), -2 * scale, norm);
    fragments[span * 32 + lane] = make_uint4(low.x, low.y, high.x, high.y);
  }
  norm = quad_sum(norm);
  if (norm < HALF_LIMIT * HALF_LIMIT) return norm / 4;
  for (int span = 0; span < spans; span++) fragments[span * 32 + lane] = make_uint4(0, 0, 0, 0);
  return __int_as_float(0x7f800000);
}

// Writes the value from which the score of this quad's centre starts. A tile has 16, in the layout of a product's sums.
__device__ inline void pack_start(float start, float* starts) {
  const int column = threadIdx.x % 32 / 4, member = threadIdx.x & 3;
  if (member < 2) starts[column / 2 * 4 + 2 * member + column % 2] = start;
}
