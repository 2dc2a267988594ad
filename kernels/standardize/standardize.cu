// Gives each patch a fixed mean and standard deviation. A warp owns a patch and a lane one of its columns, which it
// keeps in registers between summing and scaling.

constexpr int SIDE = 32, PIXELS = SIDE * SIDE, MEAN = 160, DEVIATION = 32;

__global__ void standardize(const unsigned char* __restrict__ patches, long long count,
                            unsigned char* __restrict__ result) {
  const long long index = static_cast<long long>(blockIdx.x) * blockDim.y + threadIdx.y;
  if (index >= count) return;
  const long long top = index * PIXELS + threadIdx.x;
  int column[SIDE], total = 0, squares = 0;
#pragma unroll
  for (int y = 0; y < SIDE; y++) {
    column[y] = patches[top + y * SIDE];
    total += column[y];
    squares += column[y] * column[y];
  }
  for (int step = 1; step < SIDE; step *= 2) {
    total += __shfl_xor_sync(0xffffffffu, total, step);
    squares += __shfl_xor_sync(0xffffffffu, squares, step);
  }
  const long long spread = 1LL * PIXELS * squares - 1LL * total * total;
  const double deviation = sqrt(static_cast<double>(max(spread, 1LL * PIXELS * PIXELS))) / PIXELS;
  const float mean = static_cast<float>(total) / PIXELS, scale = static_cast<float>(DEVIATION / deviation);
#pragma unroll
  for (int y = 0; y < SIDE; y++)
    result[top + y * SIDE] = min(max(static_cast<int>(rintf((column[y] - mean) * scale)) + MEAN, 0), 255);
}
