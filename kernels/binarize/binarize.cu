// Binarising in integers, with the same roundings as OpenCV, so that both devices give the same page.
// Three separable filters estimate the paper; the rest works pixel by pixel and on a histogram.

using Byte = unsigned char;

constexpr int TILE = 64;
constexpr int THREADS = 256;
constexpr int RUN = 8;  // neighbouring outputs of one thread, which share their loads
constexpr int GREYS = 256;

// Sigma 2 in OpenCV's fixed point: the weights of each pass sum to 256.
struct Gaussian {
  static constexpr int RADIUS = 6;
  __device__ static int add(int sum, int value, int tap) {
    const int weights[] = {1, 2, 7, 16, 31, 45, 52, 45, 31, 16, 7, 2, 1};
    return sum + weights[tap] * value;
  }
  __device__ static int finish(int sum) { return (sum + (1 << 15)) >> 16; }
};

template <int R>
struct Maximum {
  static constexpr int RADIUS = R;
  __device__ static int add(int most, int value, int) { return max(most, value); }
  __device__ static int finish(int most) { return most; }
};

template <int R>
struct Mean {
  static constexpr int RADIUS = R, AREA = (2 * R + 1) * (2 * R + 1);
  __device__ static int add(int sum, int value, int) { return sum + value; }
  __device__ static int finish(int sum) { return (sum + AREA / 2) / AREA; }
};

// Mirrors an index about the first and last pixel.
__device__ inline int mirror(int index, int length) {
  if (length == 1) return 0;
  while (index < 0 || index >= length) index = index < 0 ? -index : 2 * (length - 1) - index;
  return index;
}

template <typename Filter, typename Value>
__device__ inline void filter_run(const Value* values, int stride, int (&sums)[RUN]) {
  constexpr int TAPS = 2 * Filter::RADIUS + 1;
#pragma unroll
  for (int position = 0; position < TAPS + RUN - 1; ++position) {
    const int value = values[position * stride];
#pragma unroll
    for (int output = 0; output < RUN; ++output) {
      const int tap = position - output;
      if (tap >= 0 && tap < TAPS) sums[output] = Filter::add(sums[output], value, tap);
    }
  }
}

// A block filters one tile in shared memory, along the rows and then down the columns.
template <typename Filter>
__global__ void separable(const Byte* __restrict__ image, Byte* __restrict__ out, int height, int width) {
  constexpr int SPAN = TILE + 2 * Filter::RADIUS;
  // Rows are an odd number of words long, so threads on successive rows use different banks.
  constexpr int PIXEL_PITCH = SPAN | 4, SUM_PITCH = TILE + 2;
  __shared__ Byte pixels[SPAN * PIXEL_PITCH];
  __shared__ unsigned short row_sums[SPAN * SUM_PITCH];
  const int left = blockIdx.x * TILE, top = blockIdx.y * TILE;

  for (int item = threadIdx.x; item < SPAN * SPAN; item += THREADS) {
    const int row = item / SPAN, column = item % SPAN;
    const long long y = mirror(top + row - Filter::RADIUS, height);
    pixels[row * PIXEL_PITCH + column] = image[y * width + mirror(left + column - Filter::RADIUS, width)];
  }
  __syncthreads();
  for (int item = threadIdx.x; item < SPAN * TILE / RUN; item += THREADS) {
    const int row = item % SPAN, column = item / SPAN * RUN;
    int sums[RUN] = {};
    filter_run<Filter>(pixels + row * PIXEL_PITCH + column, 1, sums);
#pragma unroll
    for (int output = 0; output < RUN; ++output) row_sums[row * SUM_PITCH + column + output] = sums[output];
  }
  __syncthreads();
  for (int item = threadIdx.x; item < TILE * TILE / RUN; item += THREADS) {
    const int row = item / TILE * RUN, column = item % TILE;
    int sums[RUN] = {};
    filter_run<Filter>(row_sums + row * SUM_PITCH + column, SUM_PITCH, sums);
#pragma unroll
    for (int output = 0; output < RUN; ++output) {
      const long long y = top + row + output, x = left + column;
      if (y < height && x < width) out[y * width + x] = Filter::finish(sums[output]);
    }
  }
}

// Replaces the paper's brightness in `page` by the darkness of `grey` against it, and counts the values.
__global__ void paper_to_darkness(const Byte* __restrict__ grey, Byte* __restrict__ page, long long pixels,
                                  int darkest_paper, unsigned long long* histogram) {
  __shared__ unsigned counts[GREYS];
  counts[threadIdx.x] = 0;
  __syncthreads();
  for (long long pixel = blockIdx.x * THREADS + threadIdx.x; pixel < pixels; pixel += gridDim.x * THREADS) {
    const int paper = page[pixel];
    const int darkness = static_cast<int>(rintf(255.0f * max(paper - grey[pixel], 0) / max(paper, darkest_paper)));
    page[pixel] = darkness;
    atomicAdd(&counts[darkness], 1u);
  }
  __syncthreads();
  if (counts[threadIdx.x]) atomicAdd(&histogram[threadIdx.x], static_cast<unsigned long long>(counts[threadIdx.x]));
}

// One block. Thread t scores the split into values up to t and above t; the first best split wins.
__global__ void otsu(const unsigned long long* __restrict__ histogram, int faintest, int* threshold) {
  __shared__ double variances[GREYS];
  double light = 0, light_sum = 0, dark = 0, dark_sum = 0;
  for (int value = 0; value < GREYS; ++value) {
    const double count = histogram[value];
    if (value <= static_cast<int>(threadIdx.x)) light += count, light_sum += count * value;
    else dark += count, dark_sum += count * value;
  }
  const double gap = light > 0 && dark > 0 ? dark_sum / dark - light_sum / light : 0;
  variances[threadIdx.x] = light * dark * gap * gap;
  __syncthreads();
  if (threadIdx.x != 0) return;
  int best = 0;
  for (int value = 1; value < GREYS; ++value)
    if (variances[value] > variances[best]) best = value;
  *threshold = max(best, faintest);
}

__global__ void darkness_to_ink(Byte* __restrict__ page, long long pixels, const int* __restrict__ threshold) {
  for (long long pixel = blockIdx.x * THREADS + threadIdx.x; pixel < pixels; pixel += gridDim.x * THREADS)
    page[pixel] = page[pixel] > *threshold ? 0 : 255;
}
