// The bookkeeping of incremental k-means. A warp owns a row (or a cluster) and its lanes own the columns, so that
// reads and atomics are contiguous. Sums are 64-bit integers, which come out the same in any order of atomics.
#include "../runtime/ptx.cuh"

constexpr int WARP = 32;
using Index = long long;
using Bits = unsigned long long;

__device__ inline Index own_row() { return Index(blockIdx.x) * (blockDim.x / WARP) + threadIdx.x / WARP; }
__device__ inline int lane() { return threadIdx.x % WARP; }

template <typename T>
__device__ inline T warp_sum(T value) {
  for (int distance = WARP / 2; distance; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
  return value;
}

template <typename T>
__global__ void scale_rows(const T* x, const Index* rows, const double* origin, double scale, Index count, int width,
                           float* scaled, double* squared_norms) {
  const Index position = own_row();
  if (position >= count) return;
  double squared = 0;
  for (int column = lane(); column < width; column += WARP) {
    const float value = (x[rows[position] * width + column] - origin[column]) * scale;
    scaled[position * width + column] = value;
    squared += double(value) * value;
  }
  squared = warp_sum(squared);
  if (lane() == 0) squared_norms[position] = squared;
}

__device__ inline void add_row(const float* row, double weight, int width, Bits* sums, Index cluster) {
  for (int column = lane(); column <= width; column += WARP) {
    const double term = column < width ? weight * row[column] : weight;
    atomicAdd(sums + cluster * (width + 1) + column, Bits(Index(term)));
  }
}

__global__ void add_rows(const float* x, const double* weights, const Index* labels, Index count, int width,
                         Bits* sums) {
  const Index row = own_row();
  if (row < count) add_row(x + row * width, weights[row], width, sums, labels[row]);
}

// `leads` and `targets` may be null.
__global__ void update_means(const Index* sums, float momentum, Index clusters, int width, float* centers,
                             double* masses, float* leads, float* targets) {
  const Index cluster = own_row();
  if (cluster >= clusters) return;
  const Index* sum = sums + cluster * (width + 1);
  const double mass = sum[width];
  if (lane() == 0) masses[cluster] = mass;
  for (int column = lane(); column < width; column += WARP) {
    const Index at = cluster * width + column;
    const float before = centers[at], mean = mass > 0 ? float(sum[column] / mass) : before;
    centers[at] = mean;
    if (!leads) continue;
    leads[at] = momentum * (leads[at] + (mean - before));
    targets[at] = mean + leads[at];
  }
}

__device__ inline double hartigan_cost(double distance, double mass, double weight, bool is_member) {
  if (!is_member) return distance * distance * mass / (mass + weight);
  return mass > weight ? distance * distance * mass / (mass - weight) : 0;
}

__global__ void reassign(const float* x, const double* weights, Index* labels, const Index* indices,
                         const float* distances, const double* masses, Index count, int width, Bits* sums) {
  const Index row = own_row();
  if (row >= count) return;
  const double weight = weights[row];
  const Index from = labels[row], first = indices[2 * row], second = indices[2 * row + 1];
  const double first_cost = hartigan_cost(distances[2 * row], masses[first], weight, first == from);
  const double second_cost = hartigan_cost(distances[2 * row + 1], masses[second], weight, second == from);
  const Index to = from >= 0 && masses[second] > 0 && second_cost < first_cost ? second : first;
  if (to == from) return;
  __syncwarp();  // every lane has read the old label
  if (lane() == 0) labels[row] = to;
  add_row(x + row * width, weight, width, sums, to);
  if (from >= 0) add_row(x + row * width, -weight, width, sums, from);
}

__device__ inline float dot_about(const float* center, const float* a, const float* b, int width) {
  float product = 0;
  for (int column = lane(); column < width; column += WARP) {
    product += (a[column] - center[column]) * (b[column] - center[column]);
  }
  return warp_sum(product);
}

// A squared distance in the high half and its row in the low half: the largest such key names the farthest row.
__global__ void find_farthest(const float* x, const Index* labels, const float* centers, Index count, int width,
                              Bits* farthest) {
  const Index row = own_row();
  if (row >= count) return;
  const float squared = dot_about(centers + labels[row] * width, x + row * width, x + row * width, width);
  if (lane() == 0) atomicMax(farthest + labels[row], Bits(__float_as_uint(squared)) << 32 | row);
}

__global__ void choose_halves(const float* x, const Index* labels, const float* centers, const Bits* farthest,
                              Index count, int width, Index* halves) {
  const Index row = own_row();
  if (row >= count) return;
  const Index cluster = labels[row], pivot = unsigned(farthest[cluster]);
  const float side = dot_about(centers + cluster * width, x + row * width, x + pivot * width, width);
  if (lane() == 0) halves[row] = 2 * cluster + (side > 0);
}
