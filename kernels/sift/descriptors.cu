// Upright SIFT descriptors of the points in one band. A block owns a point and a thread owns one of its 128 bins.
// The block puts the gradients in shared memory and each thread gathers its own, so sums have a fixed order.

constexpr int LAYERS = 3;
constexpr int CELLS = 4, ORIENTATIONS = 8, BINS = CELLS * CELLS * ORIENTATIONS;
constexpr int MAX_RADIUS = 26, SPAN = 2 * MAX_RADIUS + 1;
constexpr float SIGMA = 1.6f, CELL_SIGMAS = 3, LARGEST_SHARE = 0.2f, TURN = 6.28318531f;

__device__ inline float triangle(float distance) { return fmaxf(1 - fabsf(distance), 0.0f); }

// This thread's element of the block's vector, scaled to unit length.
__device__ inline float normalized(float value, float* squares) {
  __syncthreads();
  squares[threadIdx.x] = value * value;
  __syncthreads();
  float sum = 1e-30f;
  for (int bin = 0; bin < BINS; ++bin) sum += squares[bin];
  return value / sqrtf(sum);
}

__global__ void describe(const float* __restrict__ levels, int pitch, int plane, int octave, int octave_height,
                         int octave_width, int top, int left, int height, int width, int halo,
                         const float4* __restrict__ points, float* __restrict__ descriptors) {
  __shared__ float sizes[SPAN * SPAN], angles[SPAN * SPAN], squares[BINS];
  const float4 point = points[blockIdx.x];
  const int x = min(static_cast<int>(rintf(ldexpf(point.x, -octave))), octave_width - 1);
  const int y = min(static_cast<int>(rintf(ldexpf(point.y, -octave))), octave_height - 1);
  if (point.z != octave || x < left || x >= left + width || y < top || y >= top + height) return;
  const int level = min(max(static_cast<int>(rintf(point.w)), 1), LAYERS);
  const float cell_width = CELL_SIGMAS * SIGMA * exp2f(point.w / LAYERS), per_pixel = 1 / cell_width;
  const int radius = static_cast<int>(cell_width * (CELLS + 1) / 2), span = 2 * radius + 1;

  for (int item = threadIdx.x; item < span * span; item += BINS) {
    const int down = item / span - radius, along = item % span - radius;
    const float* pixel = levels + level * plane + (y + down - top + halo) * pitch + x + along - left + halo;
    const float dx = pixel[1] - pixel[-1], dy = pixel[-pitch] - pixel[pitch];
    const float gaussian = expf(-2 * (down * down + along * along) * per_pixel * per_pixel / (CELLS * CELLS));
    const bool inside = min(x + along, y + down) > 0 && x + along < octave_width - 1 && y + down < octave_height - 1;
    sizes[item] = inside ? gaussian * sqrtf(dx * dx + dy * dy) : 0;
    angles[item] = atan2f(dy, dx) * (ORIENTATIONS / TURN);
  }
  __syncthreads();

  const int orientation = threadIdx.x % ORIENTATIONS, cell = threadIdx.x / ORIENTATIONS;
  const float centre_x = radius + (cell % CELLS - (CELLS - 1) / 2.0f) * cell_width;
  const float centre_y = radius + (cell / CELLS - (CELLS - 1) / 2.0f) * cell_width;
  float sum = 0;
  for (int row = fmaxf(centre_y - cell_width, 0.0f); row < fminf(centre_y + cell_width, span); ++row) {
    float row_sum = 0;
    for (int column = fmaxf(centre_x - cell_width, 0.0f); column < fminf(centre_x + cell_width, span); ++column) {
      const float turn = angles[row * span + column] - orientation;
      const float share = triangle(turn) + triangle(turn + ORIENTATIONS);
      row_sum += share * triangle((column - centre_x) * per_pixel) * sizes[row * span + column];
    }
    sum += row_sum * triangle((row - centre_y) * per_pixel);
  }
  const float clipped = fminf(normalized(sum, squares), LARGEST_SHARE);
  descriptors[static_cast<long long>(blockIdx.x) * BINS + threadIdx.x] = normalized(clipped, squares);
}
