// The bookkeeping of incremental k-means. A team of eight lanes owns a row (or a cluster) and its members own the
// columns, so that reads and atomics are contiguous. Sums are 64-bit integers, which come out the same in any order.
constexpr int WARP = 32, TEAM = 8, THREADS = 256, TEAMS = THREADS / TEAM;
using Index = long long;
using Bits = unsigned long long;

__device__ inline Index own_item() { return Index(blockIdx.x) * THREADS + threadIdx.x; }
__device__ inline Index own_row() { return own_item() / TEAM; }
__device__ inline int member() { return threadIdx.x % TEAM; }
__device__ inline unsigned team_lanes() { return ((1u << TEAM) - 1) << threadIdx.x % WARP / TEAM * TEAM; }

template <typename T>
__device__ inline T team_sum(T value) {
  for (int distance = TEAM / 2; distance; distance /= 2) value += __shfl_xor_sync(team_lanes(), value, distance);
  return value;
}

// Writes what `combine` makes of all the block's values, in a fixed order.
template <typename Combine>
__device__ inline void write_for_block(double value, Combine combine, double* results) {
  __shared__ double of_warps[THREADS / WARP];
  for (int distance = WARP / 2; distance; distance /= 2) value = combine(value, __shfl_xor_sync(~0u, value, distance));
  if (threadIdx.x % WARP == 0) of_warps[threadIdx.x / WARP] = value;
  __syncthreads();
  if (threadIdx.x > 0) return;
  for (int warp = 1; warp < THREADS / WARP; warp++) value = combine(value, of_warps[warp]);
  results[blockIdx.x] = value;
}

// A block of 32 warps owns 32 columns, and its warps deal out the rows.
template <typename T>
__global__ void find_origin(const T* x, Index step, Index count, int width, double* origin) {
  __shared__ double of_warps[WARP][WARP];
  const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, column = min(blockIdx.x * WARP + lane, width - 1);
  double sum = 0;
#pragma unroll 8
  for (Index row = warp * step; row < count; row += WARP * step) sum += x[row * width + column];
  of_warps[warp][lane] = sum;
  __syncthreads();
  if (warp > 0) return;
  for (int other = 1; other < WARP; other++) sum += of_warps[other][lane];
  origin[column] = sum / ((count + step - 1) / step);
}

template <typename T>
__global__ void find_reach(const T* x, const double* origin, Index count, int width, double* reaches) {
  auto larger_or_nan = [](double a, double b) { return a > b || a != a ? a : b; };
  double reach = 0;
  for (Index row = own_row(); row < count; row += Index(gridDim.x) * TEAMS)
#pragma unroll 8
    for (int column = member(); column < width; column += TEAM)
      reach = larger_or_nan(reach, fabs(x[row * width + column] - origin[column]));
  write_for_block(reach, larger_or_nan, reaches);
}

__global__ void step_through(Index first, Index step, Index count, Index* order) {
  const Index position = own_item();
  if (position < count) order[position] = (first + position * step) % count;
}

template <typename T>
__global__ void scale_rows(const T* __restrict__ x, const Index* rows, const double* __restrict__ origin, double scale,
                           Index count, int width, float* __restrict__ scaled) {
  const Index position = own_row();
  if (position >= count) return;
  x += rows[position] * width;
#pragma unroll 8
  for (int column = member(); column < width; column += TEAM)
    scaled[position * width + column] = (x[column] - origin[column]) * scale;
}

// `weights` may be null.
__global__ void sum_squares(const float* x, const double* weights, Index count, int width, double* totals) {
  double total = 0;
  for (Index row = own_row(); row < count; row += Index(gridDim.x) * TEAMS) {
    double squared = 0;
#pragma unroll 8
    for (int column = member(); column < width; column += TEAM) {
      const double value = x[row * width + column];
      squared += value * value;
    }
    total += weights ? squared * weights[row] : squared;
  }
  write_for_block(total, [](double a, double b) { return a + b; }, totals);
}

__global__ void explain_squares(const Index* sums, Index clusters, int width, double* squares) {
  const Index cluster = own_row();
  if (cluster >= clusters) return;
  const Index* sum = sums + cluster * (width + 1);
  double squared = 0;
  for (int column = member(); column < width; column += TEAM) squared += double(sum[column]) * double(sum[column]);
  squares[cluster] = team_sum(squared) / max(sum[width], Index(1));
}

// Adds a row to the cluster `to`, and takes it out of `from` unless that is negative.
__device__ inline void move_row(const float* row, double weight, int width, Bits* sums, Index to, Index from = -1) {
  constexpr int AT_ONCE = 8;  // the compiler moves no load ahead of an atomic
  for (int first = member(); first <= width; first += AT_ONCE * TEAM) {
    float values[AT_ONCE];
#pragma unroll
    for (int i = 0; i < AT_ONCE; i++) values[i] = first + i * TEAM < width ? row[first + i * TEAM] : 1;
#pragma unroll
    for (int i = 0; i < AT_ONCE; i++) {
      const int column = first + i * TEAM;
      if (column > width) break;
      const Index term = weight * values[i];
      atomicAdd(sums + to * (width + 1) + column, Bits(term));
      if (from >= 0) atomicAdd(sums + from * (width + 1) + column, Bits(-term));
    }
  }
}

__global__ void add_rows(const float* x, const double* weights, const Index* labels, Index count, int width,
                         Bits* sums) {
  const Index row = own_row();
  if (row < count) move_row(x + row * width, weights[row], width, sums, labels[row]);
}

// A thread owns one value, since this short step waits on nothing but latency. `leads` and `targets` may be null.
__global__ void update_means(const Index* sums, float momentum, Index clusters, int width, float* centers,
                             double* masses, float* leads, float* targets) {
  const Index at = own_item(), cluster = at / width, column = at % width;
  if (cluster >= clusters) return;
  const Index* sum = sums + cluster * (width + 1);
  const double mass = sum[width];
  if (column == 0) masses[cluster] = mass;
  const float before = centers[at], mean = mass > 0 ? float(sum[column] / mass) : before;
  centers[at] = mean;
  if (!leads) return;
  leads[at] = momentum * (leads[at] + (mean - before));
  targets[at] = mean + leads[at];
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
  const Index to = masses[second] > 0 && second_cost < first_cost ? second : first;
  if (to == from) return;
  __syncwarp(team_lanes());  // every member has read the old label
  if (member() == 0) labels[row] = to;
  move_row(x + row * width, weight, width, sums, to, from);
}

__device__ inline float dot_about(const float* center, const float* a, const float* b, int width) {
  float product = 0;
#pragma unroll 8
  for (int column = member(); column < width; column += TEAM) {
    product += (a[column] - center[column]) * (b[column] - center[column]);
  }
  return team_sum(product);
}

// A squared distance in the high half and its row in the low half: the largest such key names the farthest row.
__global__ void find_farthest(const float* x, const Index* labels, const float* centers, Index count, int width,
                              Bits* farthest) {
  const Index row = own_row();
  if (row >= count) return;
  const float squared = dot_about(centers + labels[row] * width, x + row * width, x + row * width, width);
  const Bits key = Bits(__float_as_uint(squared)) << 32 | row;
  if (member() == 0 && key > __ldcg(farthest + labels[row])) atomicMax(farthest + labels[row], key);
}

__global__ void choose_halves(const float* x, const double* weights, const Index* labels, const float* centers,
                              const Bits* farthest, Index count, int width, Index* halves, Bits* far_sums) {
  const Index row = own_row();
  if (row >= count) return;
  const Index cluster = labels[row], pivot = unsigned(farthest[cluster]);
  const bool is_far = dot_about(centers + cluster * width, x + row * width, x + pivot * width, width) > 0;
  if (member() == 0) halves[row] = 2 * cluster + is_far;
  if (is_far) move_row(x + row * width, weights[row], width, far_sums, cluster);
}

__global__ void split_gains(const Index* sums, const Index* far_sums, Index clusters, int width, double* gains) {
  const Index cluster = own_row();
  if (cluster >= clusters) return;
  const Index *whole = sums + cluster * (width + 1), *far = far_sums + cluster * (width + 1);
  const double near_mass = whole[width] - far[width], far_mass = far[width];
  double squared = 0;
  for (int column = member(); column < width; column += TEAM) {
    const double gap = (whole[column] - far[column]) / near_mass - far[column] / far_mass;
    squared += gap * gap;
  }
  squared = team_sum(squared);
  gains[cluster] = near_mass > 0 && far_mass > 0 ? squared * near_mass * far_mass / (near_mass + far_mass) : 0;
}

__global__ void regroup_rows(const Index* halves, const Index* destinations, Index count, Index* labels) {
  const Index row = own_item();
  if (row < count) labels[row] = destinations[halves[row]];
}

__global__ void regroup_sums(const Bits* sums, const Bits* far_sums, const Index* destinations, Index clusters,
                             int width, Bits* new_sums) {
  const Index cluster = own_row();
  if (cluster >= clusters) return;
  for (int column = member(); column <= width; column += TEAM) {
    const Bits whole = sums[cluster * (width + 1) + column], far = far_sums[cluster * (width + 1) + column];
    atomicAdd(new_sums + destinations[2 * cluster] * (width + 1) + column, whole - far);
    atomicAdd(new_sums + destinations[2 * cluster + 1] * (width + 1) + column, far);
  }
}
