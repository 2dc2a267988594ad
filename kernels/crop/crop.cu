// Copies square patches out of an image. A block owns a patch and a warp runs along a row, so reads and writes
// coalesce. Pixels are only moved, so Word is the unsigned integer of their size.

template <typename Word>
__global__ void crop(const Word* __restrict__ image, const int* __restrict__ corners, Word* __restrict__ patches,
                     int height, int width, int size, Word blank) {
  const long long index = blockIdx.x;
  const int left = corners[2 * index], top = corners[2 * index + 1];
  Word* patch = patches + index * size * size;
  for (int column = threadIdx.x; column < size; column += blockDim.x) {
#pragma unroll 8
    for (int row = threadIdx.y; row < size; row += blockDim.y) {
      const long long x = left + column, y = top + row;
      const bool inside = x >= 0 && x < width && y >= 0 && y < height;
      patch[static_cast<long long>(row) * size + column] = inside ? image[y * width + x] : blank;
    }
  }
}
