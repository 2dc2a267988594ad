// Conjugate gradients in float64 for one cluster of one page and codebook. A block is one warp.
//
// The warp first lists its cluster's rows, in the stretch of `order` that sorting the page would give them. A lane
// owns every 32nd dimension of the solver's vectors, which lie in shared memory, so only dot products cross lanes.
#include "../runtime/ptx.cuh"

constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr int ROWS_AT_ONCE = 4;  // their loads and shuffles overlap

template <typename T>
__device__ inline T sum_lanes(T value) {
  for (int step = 16; step; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
  return value;
}

__global__ void __launch_bounds__(32)
max_pool(const float* __restrict__ descriptors, long long count, const long long* __restrict__ bounds,
         const float* __restrict__ books, int book_count, int clusters, int dims, const int* __restrict__ labels,
         double ridge, double tolerance, int* order, float* pooled) {
  const int lane = threadIdx.x, cluster = blockIdx.x % clusters, book = blockIdx.x / clusters % book_count;
  const int page = blockIdx.x / clusters / book_count, rows = bounds[page + 1] - bounds[page];
  const float* center = books + (size_t(book) * clusters + cluster) * dims;
  descriptors += bounds[page] * dims, labels += book * count + bounds[page];

  int before = 0, members = 0;
  for (int row = lane; row < rows; row += 32) before += labels[row] < cluster;
  order += book * count + bounds[page] + sum_lanes(before);
  for (int first = 0; first < rows; first += 32) {
    const bool is_mine = first + lane < rows && labels[first + lane] == cluster;
    const unsigned matches = __ballot_sync(ALL_LANES, is_mine);
    if (is_mine) order[members + __popc(matches & ((1u << lane) - 1))] = first + lane;
    members += __popc(matches);
  }
  __syncwarp();

  double *solution = dynamic_shared<double>(), *residual = solution + dims;
  double *direction = residual + dims, *image = direction + dims;
  auto member = [&](int i, int dim) { return double(descriptors[size_t(order[i]) * dims + dim] - center[dim]); };
  auto dot = [&](const double* a, const double* b) {
    double sum = 0;
    for (int dim = lane; dim < dims; dim += 32) sum += a[dim] * b[dim];
    return sum_lanes(sum);
  };
  for (int dim = lane; dim < dims; dim += 32) {
    double sum = 0;
    for (int i = 0; i < members; i++) sum += member(i, dim);
    solution[dim] = 0, residual[dim] = direction[dim] = sum;
  }
  double squares = dot(residual, residual);
  const double enough = tolerance * tolerance * squares;
  for (int step = 0; step < 100 + 10 * dims && squares > enough; step++) {
    for (int dim = lane; dim < dims; dim += 32) image[dim] = ridge * direction[dim];
    for (int first = 0; first < members; first += ROWS_AT_ONCE) {
      double scores[ROWS_AT_ONCE] = {};
      for (int dim = lane; dim < dims; dim += 32)
#pragma unroll
        for (int i = 0; i < ROWS_AT_ONCE; i++) scores[i] += member(min(first + i, members - 1), dim) * direction[dim];
#pragma unroll
      for (int i = 0; i < ROWS_AT_ONCE; i++) scores[i] = sum_lanes(first + i < members ? scores[i] : 0.0);
      for (int dim = lane; dim < dims; dim += 32)
#pragma unroll
        for (int i = 0; i < ROWS_AT_ONCE; i++) image[dim] += scores[i] * member(min(first + i, members - 1), dim);
    }
    const double length = squares / dot(direction, image), squares_before = squares;
    for (int dim = lane; dim < dims; dim += 32)
      solution[dim] += length * direction[dim], residual[dim] -= length * image[dim];
    squares = dot(residual, residual);
    for (int dim = lane; dim < dims; dim += 32)
      direction[dim] = residual[dim] + squares / squares_before * direction[dim];
  }
  for (int dim = lane; dim < dims; dim += 32) pooled[size_t(blockIdx.x) * dims + dim] = solution[dim];
}
