// A histogram of the distances between successive starts of ink. A warp walks along a row; a ballot shows each
// lane the start before its own. A block counts in shared memory, since most distances are the same few.

constexpr int LONGEST = 1024;
constexpr int WARP = 32;

__global__ void count_distances(const unsigned char* __restrict__ image, int height, int width,
                                unsigned long long* counts) {
  __shared__ unsigned block_counts[LONGEST];
  const int lane = threadIdx.x, thread = threadIdx.y * WARP + lane, threads = blockDim.y * WARP;
  for (int distance = thread; distance < LONGEST; distance += threads) block_counts[distance] = 0;
  __syncthreads();
  const long long y = blockIdx.x * blockDim.y + threadIdx.y;
  if (y < height) {
    const unsigned char* row = image + y * width;
    int latest = -LONGEST;
#pragma unroll 4
    for (int left = 1; left < width; left += WARP) {
      const int x = left + lane;
      const bool starts = x < width && (row[x - 1] & ~row[x] & 0x80);
      const unsigned lanes = __ballot_sync(0xffffffffu, starts), earlier = lanes & ((1u << lane) - 1);
      const int distance = x - (earlier ? left + WARP - 1 - __clz(earlier) : latest);
      if (starts && distance < LONGEST) atomicAdd(&block_counts[distance], 1u);
      if (lanes) latest = left + WARP - 1 - __clz(lanes);
    }
  }
  __syncthreads();
  for (int distance = thread; distance < LONGEST; distance += threads)
    if (block_counts[distance]) atomicAdd(&counts[distance], static_cast<unsigned long long>(block_counts[distance]));
}
