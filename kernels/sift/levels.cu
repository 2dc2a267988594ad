// Fills and blurs the levels of one window. They are planes of `rows` x `pitch` floats, the pitch a multiple of 32.
// Memory traffic is the limit, so a blur reads its plane once and writes once, with both passes in one block.

constexpr int THREADS = 128;
constexpr int FETCH_ROWS = 16;
constexpr int BLUR_ROWS = 32;

// Mirrors an index about the first and last pixel.
__device__ inline int mirror(int index, int length) {
  while (index < 0 || index >= length) index = index < 0 ? -index : 2 * (length - 1) - index;
  return index;
}

// The two pixels of the page between which a pixel of the enlarged page lies.
struct Neighbours {
  int near, far;
  __device__ Neighbours(int doubled, int length) {
    doubled = mirror(doubled, 2 * length);
    near = doubled >> 1;
    far = min(max(near + 2 * (doubled & 1) - 1, 0), length - 1);
  }
};

// The part from (left, top) of the page at twice its size, interpolated linearly. A thread owns part of a column.
__global__ void enlarge(const unsigned char* __restrict__ page, float* __restrict__ out, int height, int width,
                        int top, int left, int rows, int pitch) {
  const int column = blockIdx.x * THREADS + threadIdx.x;
  if (column >= pitch) return;
  const Neighbours x(left + column, width);
  int sixteenths[FETCH_ROWS];
#pragma unroll
  for (int i = 0; i < FETCH_ROWS; ++i) {
    const Neighbours y(top + static_cast<int>(blockIdx.y) * FETCH_ROWS + i, height);
    const unsigned char* near = page + static_cast<long long>(y.near) * width;
    const unsigned char* far = page + static_cast<long long>(y.far) * width;
    sixteenths[i] = 9 * near[x.near] + 3 * (near[x.far] + far[x.near]) + far[x.far];
  }
#pragma unroll
  for (int i = 0; i < FETCH_ROWS; ++i) {
    const int row = blockIdx.y * FETCH_ROWS + i;
    if (row < rows) out[row * pitch + column] = sixteenths[i] / 16.0f;
  }
}

// The part of the image from (left, top), mirrored where it passes an edge.
__global__ void copy_mirrored(const float* __restrict__ image, float* __restrict__ out, int height, int width,
                              int top, int left, int rows, int pitch) {
  const int column = blockIdx.x * THREADS + threadIdx.x;
  if (column >= pitch) return;
  const int x = mirror(left + column, width);
#pragma unroll
  for (int i = 0; i < FETCH_ROWS; ++i) {
    const int row = blockIdx.y * FETCH_ROWS + i;
    if (row < rows) out[row * pitch + column] = image[static_cast<long long>(mirror(top + row, height)) * width + x];
  }
}

// From the centre outwards, summing to 1 over both sides.
template <int RADIUS>
__device__ inline void gaussian(float sigma, float (&weights)[RADIUS + 1]) {
  const float exponent = -0.5f / (sigma * sigma);
  float sum = -1;
#pragma unroll
  for (int i = 0; i <= RADIUS; ++i) sum += 2 * (weights[i] = expf(exponent * (i * i)));
  const float scale = 1 / sum;
#pragma unroll
  for (int i = 0; i <= RADIUS; ++i) weights[i] *= scale;
}

template <int RADIUS>
__device__ inline float weigh(const float (&weights)[RADIUS + 1], const float* centre) {
  float sum = weights[0] * centre[0];
#pragma unroll
  for (int i = 1; i <= RADIUS; ++i) sum += weights[i] * (centre[-i] + centre[i]);
  return sum;
}

// Blurs plane `source` into plane `level`, leaving a margin of `spoilt` pixels undefined.
// Down the columns, a thread holds its column in registers. Along the rows it makes four neighbours from shared memory.
template <int RADIUS>
__global__ void __launch_bounds__(THREADS) blur(float* levels, int source, int level, int rows, int pitch, int spoilt,
                                                float sigma) {
  constexpr int PAD_QUADS = (RADIUS + 3) / 4, ROW_QUADS = THREADS / 4, OUT_QUADS = ROW_QUADS - 2 * PAD_QUADS;
  __shared__ float4 tile[BLUR_ROWS * ROW_QUADS];
  const long long plane = static_cast<long long>(rows) * pitch;
  const int left = blockIdx.x * 4 * OUT_QUADS, top = spoilt + blockIdx.y * BLUR_ROWS;

  const float* in = levels + source * plane + min(max(left - 4 * PAD_QUADS + int(threadIdx.x), 0), pitch - 1);
  float column[BLUR_ROWS + 2 * RADIUS], weights[RADIUS + 1];
#pragma unroll
  for (int i = 0; i < BLUR_ROWS + 2 * RADIUS; ++i) column[i] = in[min(top - RADIUS + i, rows - 1) * pitch];
  gaussian<RADIUS>(sigma, weights);
#pragma unroll
  for (int row = 0; row < BLUR_ROWS; ++row)
    reinterpret_cast<float*>(tile)[row * THREADS + threadIdx.x] = weigh<RADIUS>(weights, column + RADIUS + row);
  __syncthreads();

  const int quad = threadIdx.x % ROW_QUADS, x = left + 4 * quad;
  if (quad >= OUT_QUADS || x >= pitch) return;
  for (int row = threadIdx.x / ROW_QUADS; row < min(BLUR_ROWS, rows - top); row += THREADS / ROW_QUADS) {
    float line[4 * (2 * PAD_QUADS + 1)];
#pragma unroll
    for (int i = 0; i <= 2 * PAD_QUADS; ++i) {
      const float4 values = tile[row * ROW_QUADS + quad + i];
      line[4 * i] = values.x, line[4 * i + 1] = values.y, line[4 * i + 2] = values.z, line[4 * i + 3] = values.w;
    }
    const float* centre = line + 4 * PAD_QUADS;
    *reinterpret_cast<float4*>(levels + level * plane + (top + row) * pitch + x) =
        make_float4(weigh<RADIUS>(weights, centre), weigh<RADIUS>(weights, centre + 1),
                    weigh<RADIUS>(weights, centre + 2), weigh<RADIUS>(weights, centre + 3));
  }
}
