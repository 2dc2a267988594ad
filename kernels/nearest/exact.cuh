// Distances by plain differences in float32, which decide every label. The four lanes of a quad share a point.
#include "../runtime/ptx.cuh"

constexpr unsigned ALL_LANES = 0xffffffffu;

// Four dimensions of a row from `first` on; zeros past its end.
__device__ inline float4 load_four(const float* row, int first, int dims) {
  if (dims % 4 == 0) return first < dims ? __ldg(reinterpret_cast<const float4*>(row + first)) : float4{};
  auto at = [&](int dim) { return dim < dims ? __ldg(row + dim) : 0.f; };
  return make_float4(at(first), at(first + 1), at(first + 2), at(first + 3));
}

// Of each 16 dimensions of a row, a step, a lane takes four. `skip` moves all steps along.
template <int DIMS>
__device__ inline float4 load_step(const float* row, int step, int skip = 0) {
  const int first = 4 * (threadIdx.x & 3) + skip;
  if constexpr (DIMS % 16 == 0) return __ldg(reinterpret_cast<const float4*>(row + first) + 4 * step);
  else return load_four(row, first + 16 * step, DIMS);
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
  static constexpr Entry NONE = ~0ull;  // reads as a distance of NaN and the index -1
  Entry first = NONE, second = NONE;

  __device__ float distance(int rank) const { return __int_as_float(int((rank ? second : first) >> 32)); }

  __device__ void merge(Best other) {
    second = min(max(first, other.first), min(second, other.second));
    first = min(first, other.first);
  }
  __device__ void merge_lanes(int step) {
    merge({__shfl_xor_sync(ALL_LANES, first, step), __shfl_xor_sync(ALL_LANES, second, step)});
  }

  // From the sum of squares of a difference, which is taken again in float64 if it has left the range of float32.
  template <int DIMS>
  __device__ static Entry entry_of(float sum, const float* point, const float* center, int index, int* not_finite) {
    float distance = quick_sqrt(sum);
    if (!(sum > 1e-25f && sum < 1e35f)) {
      distance = distance_in_double(point, center, DIMS);
      if (!(distance < 3.4e38f)) *not_finite = 1;
    }
    return Entry(unsigned(__float_as_int(distance))) << 32 | unsigned(index);
  }

  // Measures those of COUNT centres from `start` that exist; there are at least COUNT `clusters` in all.
  // The whole warp calls it, and a quad shares its arguments.
  template <int DIMS, int COUNT>
  __device__ void measure(const float* point, const float* centers, int clusters, int start, int* not_finite) {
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
    auto entry = [&](float sum, int j) {
      return from + j < start ? NONE : entry_of<DIMS>(sum, point, centers + j * DIMS, from + j, not_finite);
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
