// Small kernels with known outcomes, some of them faulty on purpose.
#include "../../kernels/runtime/ptx.cuh"

template <bool BARRIER>
__global__ void pass_to_next_warp(const int* in, int* out) {
  int* tile = dynamic_shared<int>();
  tile[threadIdx.x] = in[threadIdx.x];
  if (BARRIER) __syncthreads();
  out[threadIdx.x] = threadIdx.x < 32 ? 0 : tile[threadIdx.x - 32];
}

__global__ void sum_positive(const int* in, int count, int* sum_and_count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  int value = i < count ? max(in[i], 0) : 0;
  const unsigned positive = __ballot_sync(~0u, value > 0);
  for (int step = 16; step; step /= 2) value += __shfl_down_sync(~0u, value, step);
  if (threadIdx.x % 32) return;
  atomicAdd(sum_and_count, value);
  atomicAdd(sum_and_count + 1, __popc(positive));
}

// Both sums of a (16 x 16) times the transpose of b (8 x 16).
__global__ void multiply(const uint4* a, const unsigned* b, float* wide, unsigned* narrow) {
  __shared__ uint4 rows[32];
  const int lane = threadIdx.x, g = lane / 4, t = lane % 4;
  rows[lane] = a[lane];
  __syncwarp();
  unsigned fragments[4], pairs[2] = {};
  float sum[4] = {};
  ldmatrix(fragments, &rows[lane % 16 * 2 + lane / 16]);
  mma(sum, fragments, b[8 * g + t], b[8 * g + t + 4]);
  mma(pairs, fragments, b[8 * g + t], b[8 * g + t + 4]);
  for (int j = 0; j < 4; j++) wide[(g + j / 2 * 8) * 8 + 2 * t + j % 2] = sum[j];
  for (int j = 0; j < 2; j++) narrow[32 * j + lane] = pairs[j];
}

__global__ void misbehave(float* data, int fault) {
  __shared__ float tile[32];
  if (fault == 0) data[0] = reinterpret_cast<float4*>(data + 1)->x;
  if (fault == 1) data[0] = tile[threadIdx.x + 2];
  if (fault == 2) dynamic_shared<float>()[threadIdx.x] = 0;
  if (fault == 3 && threadIdx.x) __syncwarp();
  __syncthreads();
}
