// A block takes a tile of points through all layers, between two buffers in shared memory. A warp owns 64 of a layer's
// outputs for the whole tile, and streams their weights from the cache into the tensor cores.
//
// Lane 4 g + t reads the weights of outputs 8 g to 8 g + 7 as one run, one for each of eight products. The products
// then leave it the sums of outputs 16 t to 16 t + 15, for points g and g + 8, which it stores as one run too.
#include "../runtime/ptx.cuh"

constexpr int SIDE = 16, AREA = SIDE * SIDE, SUBPIXEL_BITS = 4, SUBPIXELS = 1 << SUBPIXEL_BITS;
constexpr int MOST_ACTIVATION = 127, BLOCK = 64, TILE = 32, WARP = 32, THREADS = 128;

struct Image {
  const unsigned char* greys;
  int height, width;

  __device__ int at(int x, int y) const {
    return 0 <= x && x < width && 0 <= y && y < height ? greys[static_cast<long long>(y) * width + x] : 255;
  }

  // Four pixels of the view around a point, from `pixel` on.
  __device__ unsigned view_quad(const float* point, int pixel) const {
    const int x = static_cast<int>(rintf(point[0] * SUBPIXELS)), y = static_cast<int>(rintf(point[1] * SUBPIXELS));
    const int left = (x >> SUBPIXEL_BITS) - SIDE / 2 + pixel % SIDE, top = (y >> SUBPIXEL_BITS) - SIDE / 2 + pixel / SIDE;
    const int x_share = x & (SUBPIXELS - 1), y_share = y & (SUBPIXELS - 1);
    int columns[5];
    for (int i = 0; i < 5; ++i) columns[i] = at(left + i, top) * (SUBPIXELS - y_share) + at(left + i, top + 1) * y_share;
    unsigned quad = 0;
    for (int i = 0; i < 4; ++i)
      quad |= static_cast<unsigned>(columns[i] * (SUBPIXELS - x_share) + columns[i + 1] * x_share + 128) >> 8 << 8 * i;
    return quad;
  }

  // The same for a halved patch, where the image is a column of patches.
  __device__ unsigned patch_quad(long long patch, int pixel) const {
    const unsigned char* above = greys + 4 * (patch * AREA + pixel / SIDE * SIDE) + 2 * (pixel % SIDE);
    const unsigned char* below = above + 2 * SIDE;
    unsigned quad = 0;
    for (int i = 0; i < 4; ++i)
      quad |= static_cast<unsigned>(above[2 * i] + above[2 * i + 1] + below[2 * i] + below[2 * i + 1] + 2) >> 2 << 8 * i;
    return quad;
  }
};

// `mma_bytes`, which older cards put together from each other's fragments.
template <bool TENSOR_CORES>
__device__ inline void multiply(int (&sum)[4], const int (&a)[4], int b0, int b1) {
  if constexpr (TENSOR_CORES) {
    mma_bytes(sum, a, b0, b1);
  } else {
    const int lane = threadIdx.x % WARP;
    for (int quad = 0; quad < 4; ++quad) {
      int rows[4];
      for (int i = 0; i < 4; ++i) rows[i] = __shfl_sync(~0u, a[i], lane / 4 * 4 + quad);
      for (int column = 0; column < 2; ++column) {
        const int owner = 4 * (lane % 4 * 2 + column) + quad;
        const int low = __shfl_sync(~0u, b0, owner), high = __shfl_sync(~0u, b1, owner);
        for (int row = 0; row < 2; ++row)
          sum[2 * row + column] = __dp4a(rows[2 + row], high, __dp4a(rows[row], low, sum[2 * row + column]));
      }
    }
  }
}

// `pitch` is the words from one point's activations to the next's. Without points, the image is a column of patches.
template <bool TENSOR_CORES>
__global__ void __launch_bounds__(THREADS)
    dense(const int* __restrict__ weights, const float* __restrict__ scales, const float* __restrict__ biases,
          const int* __restrict__ widths, int layers, int pitch, const unsigned char* __restrict__ greys, int height,
          int width, const float* __restrict__ points, int count, float* __restrict__ features, int n_features) {
  const Image image{greys, height, width};
  const long long first = static_cast<long long>(blockIdx.x) * TILE;
  const int rows = min(static_cast<long long>(TILE), count - first), views = widths[0] / AREA;
  int *source = dynamic_shared<int>(), *target = source + TILE * pitch;

  for (int row = threadIdx.x / WARP; row < TILE; row += THREADS / WARP)
    for (int input = threadIdx.x % WARP * 4; input < widths[0]; input += WARP * 4) {
      unsigned quad = ~0u;
      if (row < rows)
        quad = points ? image.view_quad(points + 2 * ((first + row) * views + input / AREA), input % AREA)
                      : image.patch_quad(first + row, input);
      source[row * pitch + input / 4] = ~quad >> 1 & 0x7f7f7f7f;
    }

  const int g = threadIdx.x % WARP / 4, t = threadIdx.x % 4;
  for (int layer = 1; layer <= layers; ++layer) {
    __syncthreads();
    const int quads = widths[layer - 1] / 4, outputs = widths[layer];
    for (int column = threadIdx.x / WARP * BLOCK; column < outputs; column += THREADS / WARP * BLOCK) {
      int sums[2][8][4] = {};
      for (int quad = t; quad < quads; quad += 8) {
        alignas(16) int low[8], high[8];
        const int4* words = reinterpret_cast<const int4*>(weights + column * quads + quad * BLOCK + 8 * g);
        for (int i = 0; i < 2; ++i) {
          reinterpret_cast<int4*>(low)[i] = words[i];
          reinterpret_cast<int4*>(high)[i] = words[BLOCK + i];
        }
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const int* inputs = source + (16 * half + g) * pitch + quad;
          const int a[4] = {inputs[0], inputs[8 * pitch], inputs[4], inputs[8 * pitch + 4]};
#pragma unroll
          for (int j = 0; j < 8; ++j) multiply<TENSOR_CORES>(sums[half][j], a, low[j], high[j]);
        }
      }
#pragma unroll
      for (int eighth = 0; eighth < 4; ++eighth) {
        const int row = 8 * eighth + g, unit = column + 16 * t;
        int packed[4] = {};
#pragma unroll
        for (int i = 0; i < 16; ++i) {
          const int sum = sums[eighth / 2][i % 8][eighth % 2 * 2 + i / 8];
          const float output = fmaf(sum, scales[unit + i], biases[unit + i]);
          packed[i / 4] |= static_cast<int>(rintf(fminf(fmaxf(output, 0), MOST_ACTIVATION))) << i % 4 * 8;
          if (layer == layers && row < rows && unit + i < n_features)
            features[(first + row) * n_features + unit + i] = output;
        }
        *reinterpret_cast<int4*>(target + row * pitch + unit / 4) = make_int4(packed[0], packed[1], packed[2], packed[3]);
      }
    }
    weights += quads * outputs, scales += outputs, biases += outputs;
    int* const filled = target;
    target = source, source = filled;
  }
}

// A block owns a view, and a thread four of its pixels.
__global__ void crop(const unsigned char* __restrict__ greys, int height, int width, const float* __restrict__ points,
                     unsigned* __restrict__ views) {
  const long long view = blockIdx.x;
  views[view * AREA / 4 + threadIdx.x] = Image{greys, height, width}.view_quad(points + 2 * view, 4 * threadIdx.x);
}
