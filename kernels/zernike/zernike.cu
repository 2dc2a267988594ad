// Zernike moments as the summed responses to each row's steps of grey level. A warp owns a patch. Its lanes first lie
// along a row, where a ballot finds the steps, and then across the moments, so reading a response coalesces.

constexpr int WARP = 32, SIDE = 32, MOMENTS = 78, PADDED = 80;
constexpr int MOMENTS_A_LANE = (MOMENTS + WARP - 1) / WARP;

__global__ void sum_steps(const unsigned char* __restrict__ patches, long long count,
                          const float* __restrict__ responses, int side, float* __restrict__ moments) {
  const long long index = static_cast<long long>(blockIdx.x) * blockDim.y + threadIdx.y;
  if (index >= count) return;
  const int lane = threadIdx.x, corner = SIDE / 2 - side / 2;
  float totals[MOMENTS_A_LANE] = {};
  for (int y = 0; y < side; y++) {
    const unsigned char* row = patches + (index * SIDE + corner + y) * SIDE + corner;
    const int height = lane < side ? (lane ? row[lane - 1] : 255) - row[lane] : 0;
    for (unsigned steps = __ballot_sync(0xffffffffu, height != 0); steps; steps &= steps - 1) {
      const int x = __ffs(steps) - 1;
      const float weight = __shfl_sync(0xffffffffu, height, x);
      const float* response = responses + (y * side + x) * PADDED;
#pragma unroll
      for (int i = 0; i < MOMENTS_A_LANE; i++)
        if (i * WARP + lane < MOMENTS) totals[i] = fmaf(weight, response[i * WARP + lane], totals[i]);
    }
  }
#pragma unroll
  for (int i = 0; i < MOMENTS_A_LANE; i++)
    if (i * WARP + lane < MOMENTS) moments[index * MOMENTS + i * WARP + lane] = totals[i];
}
