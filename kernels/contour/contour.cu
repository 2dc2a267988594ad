// Picks contour pixels by their rank in tile order. A warp reads a tile two rows at a time, so one ballot lists
// 32 pixels in reading order, and counting bits gives their ranks.

using Byte = unsigned char;

constexpr int TILE = 16;
constexpr int WARP = 32;
constexpr int PASSES = TILE * TILE / WARP;

// This lane's pixel in one pass over a tile.
__device__ inline int2 pixel_of(int tile, int pass, int width) {
  const int across = (width + TILE - 1) / TILE, pixel = pass * WARP + threadIdx.x;
  return make_int2(tile % across * TILE + pixel % TILE, tile / across * TILE + pixel / TILE);
}

// The lanes whose pixel is ink beside paper. Paper is a set top bit.
__device__ inline unsigned contour_lanes(const Byte* __restrict__ image, int height, int width, int2 at) {
  bool on_contour = false;
  if (at.x < width && at.y < height) {
    const Byte* pixel = image + static_cast<long long>(at.y) * width + at.x;
    const int beside = pixel[at.x > 0 ? -1 : 0] | pixel[at.x + 1 < width ? 1 : 0];
    const int around = beside | pixel[at.y > 0 ? -width : 0] | pixel[at.y + 1 < height ? width : 0];
    on_contour = around & ~*pixel & 0x80;
  }
  return __ballot_sync(0xffffffffu, on_contour);
}

__global__ void count_tiles(const Byte* __restrict__ image, int height, int width, int tiles, long long* counts) {
  const int tile = blockIdx.x * blockDim.y + threadIdx.y;
  if (tile >= tiles) return;
  int count = 0;
#pragma unroll
  for (int pass = 0; pass < PASSES; ++pass)
    count += __popc(contour_lanes(image, height, width, pixel_of(tile, pass, width)));
  if (threadIdx.x == 0) counts[tile] = count;
}

// `ends` holds the running sum of the counts. A warp owns a point.
__global__ void pick(const Byte* __restrict__ image, int height, int width, int tiles,
                     const long long* __restrict__ ends, int count, float* points) {
  const int point = blockIdx.x * blockDim.y + threadIdx.y;
  if (point >= count) return;
  const long long wanted = (2LL * point + 1) * ends[tiles - 1] / (2LL * count);
  int tile = 0;
  for (int last = tiles - 1; tile < last;) {
    const int middle = (tile + last) / 2;
    if (ends[middle] <= wanted) tile = middle + 1;
    else last = middle;
  }
  int rank = wanted - (tile ? ends[tile - 1] : 0);
  const unsigned lane = 1u << threadIdx.x;
  for (int pass = 0; pass < PASSES && rank >= 0; ++pass) {
    const int2 at = pixel_of(tile, pass, width);
    const unsigned lanes = contour_lanes(image, height, width, at);
    if ((lanes & lane) && __popc(lanes & (lane - 1)) == rank) points[2 * point] = at.x, points[2 * point + 1] = at.y;
    rank -= __popc(lanes);
  }
}
