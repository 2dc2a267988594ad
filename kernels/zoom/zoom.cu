// Each pixel of a patch is the mean of a box of the image, in 64ths of a pixel. A block owns a patch and a warp a row
// of it, so writes coalesce and the window is read from the first-level cache. Sums count ink, so paper is zero.

constexpr int SIDE = 32;
constexpr int SUBPIXEL_BITS = 6, SUBPIXELS = 1 << SUBPIXEL_BITS;

// One axis of a box, and the pixels of the image that lie under it.
struct Span {
  int start, end, first, last;

  __device__ Span(float centre, int index, int step, int box, int length) {
    start = static_cast<int>(rintf(centre * SUBPIXELS)) + (((2 * index + 1 - SIDE) * step - box) >> 1);
    end = start + box;
    first = max(start >> SUBPIXEL_BITS, 0);
    last = min((end - 1) >> SUBPIXEL_BITS, length - 1);
  }
  __device__ int overlap(int pixel) const { return min((pixel + 1) * SUBPIXELS, end) - max(pixel * SUBPIXELS, start); }
};

__global__ void zoom(const unsigned char* __restrict__ image, int height, int width, const float* __restrict__ points,
                     const int* __restrict__ steps, int step_count, unsigned char* __restrict__ patches) {
  const long long patch = blockIdx.x;
  const int step = steps[blockIdx.x % step_count], box = max(step, SUBPIXELS);
  const unsigned area = box * box;
  const Span across(points[2 * patch], threadIdx.x, step, box, width);
  for (int row = threadIdx.y; row < SIDE; row += blockDim.y) {
    const Span down(points[2 * patch + 1], row, step, box, height);
    unsigned sum = area / 2;
    for (int y = down.first; y <= down.last; ++y) {
      const unsigned char* greys = image + static_cast<long long>(y) * width;
      int ink = 0;
      for (int x = across.first; x <= across.last; ++x) ink += across.overlap(x) * (255 - greys[x]);
      sum += down.overlap(y) * ink;
    }
    patches[(patch * SIDE + row) * SIDE + threadIdx.x] = 255 - sum / area;
  }
}
