// Counts the ink, and the changes between ink and paper, along every `row_step`th row. A block is a warp and owns a row.

constexpr int WARP = 32;

__global__ void count_ink_and_changes(const unsigned char* __restrict__ image, int width, int row_step,
                                      unsigned long long* counts) {
  const unsigned char* row = image + static_cast<long long>(blockIdx.x) * row_step * width;
  int inked = 0, changes = 0;
#pragma unroll 8
  for (int x = threadIdx.x; x < width; x += WARP) {
    const bool is_ink = row[x] == 0;
    inked += is_ink;
    changes += is_ink != (row[max(x - 1, 0)] == 0);
  }
  for (int distance = WARP / 2; distance; distance /= 2) {
    inked += __shfl_xor_sync(0xffffffffu, inked, distance);
    changes += __shfl_xor_sync(0xffffffffu, changes, distance);
  }
  if (threadIdx.x < 2) atomicAdd(&counts[threadIdx.x], static_cast<unsigned long long>(threadIdx.x ? changes : inked));
}
