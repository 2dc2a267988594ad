// One stage of the pre-activation ResNet a launch, in half precision on tensor cores (sm_80 and later).
//
// A block of four warps holds 1, 2 or 4 patches, which is 16,384 activations in every stage. A warp owns a strip 16
// pixels wide, a band of its rows and a group of its channels, as mma accumulators. The skip connection never leaves
// them; only activated values pass through shared memory, where neighbouring warps can read them.
//
// A stage ends with the next one's two convolutions of stride 2, while their input is still on chip, and hands them
// over in accumulator order. Pixels never mix inside an mma, so a patch's result does not depend on its neighbours.
#include "../runtime/ptx.cuh"

constexpr int WARPS = 4, THREADS = 32 * WARPS;

__device__ inline int lane() { return threadIdx.x % 32; }
__device__ inline int warp() { return threadIdx.x / 32; }

// A warp's share of feature maps of SIDE x SIDE x CHANNELS: 16 pixels by ROWS rows by up to 32 channels.
template <int CHANNELS_, int SIDE_, int ROWS_>
struct Tile {
  static constexpr int CHANNELS = CHANNELS_, SIDE = SIDE_, ROWS = ROWS_;
  static constexpr int OCTETS = CHANNELS < 32 ? 2 : 4, BANDS = SIDE / ROWS, GROUPS = CHANNELS / (8 * OCTETS);

  // Each word holds channels 2 * (lane % 4) and the next of an octet, at pixel lane / 4 of a half of the strip.
  unsigned sums[ROWS][OCTETS][2];

  __device__ static int top() { return warp() % BANDS * ROWS; }
  __device__ static int group() { return warp() / BANDS % GROUPS; }
  __device__ static int strip() { return warp() / (BANDS * GROUPS); }
  // The block's patches lie side by side, so a strip is half a patch, a whole one or two.
  __device__ static int patch(int pixel) { return (16 * strip() + pixel) / SIDE; }
  __device__ static int column(int pixel) { return (16 * strip() + pixel) % SIDE; }
  __device__ static int channel_pair(int octet) { return 4 * (group() * OCTETS + octet) + lane() % 4; }

  // Rows are numbered through the whole grid, so stages with bands of different heights agree on the order.
  __device__ static size_t handover_index(int row, int octet) {
    return (((size_t(blockIdx.x) * WARPS + warp()) * ROWS + row) * OCTETS + octet) / 2 * 32 + lane();
  }

  __device__ void store(uint4* handover) const {
#pragma unroll
    for (int row = 0; row < ROWS; row++)
#pragma unroll
      for (int octet = 0; octet < OCTETS; octet += 2) {
        const unsigned *low = sums[row][octet], *high = sums[row][octet + 1];
        handover[handover_index(row, octet)] = uint4{low[0], low[1], high[0], high[1]};
      }
  }

  __device__ void load(const uint4* handover) {
#pragma unroll
    for (int row = 0; row < ROWS; row++)
#pragma unroll
      for (int octet = 0; octet < OCTETS; octet += 2) {
        const uint4 words = handover[handover_index(row, octet)];
        unsigned *low = sums[row][octet], *high = sums[row][octet + 1];
        low[0] = words.x, low[1] = words.y, high[0] = words.z, high[1] = words.w;
      }
  }

  // Adds 16 input channels of one tap to 16 output channels of one row.
  __device__ void accumulate(int row, int octet, const unsigned (&inputs)[4], uint4 weights) {
    mma(sums[row][octet], inputs, weights.x, weights.y);
    mma(sums[row][octet + 1], inputs, weights.z, weights.w);
  }
};

// A block's activations in shared memory: a plane for each octet of channels, so that the eight pixels of an ldmatrix
// or of a store are 128 adjacent bytes. Neighbouring rows, and neighbouring patches, share their border of zeros.
template <int CHANNELS_, int SIDE_>
struct Maps {
  static constexpr int CHANNELS = CHANNELS_, SIDE = SIDE_, PATCHES = CHANNELS / 16;
  static constexpr int PITCH = SIDE + 1, CELLS = (PATCHES * PITCH + 1) * PITCH + 1;

  uint4 planes[CHANNELS / 8][CELLS];

  __device__ static int cell(int patch, int y, int x) { return (patch * PITCH + y + 1) * PITCH + x + 1; }

  __device__ void clear_borders() {
    for (int cell = threadIdx.x; cell < CELLS; cell += THREADS)
      if (cell % PITCH == 0 || cell / PITCH % PITCH == 0)
        for (int octet = 0; octet < CHANNELS / 8; octet++) planes[octet][cell] = uint4{0, 0, 0, 0};
  }
};

// Cursors over a stage's parameters, which cuda.py packs in the order of use.
struct Parameters {
  const uint4* weights;  // per convolution: [group][dx][16 inputs][dy][16 outputs][lane]
  const uint2* norms;    // per batch norm and pair of channels: two scales, two shifts
};

// maps = relu(batch_norm(tile))
template <class T, class M>
__device__ __forceinline__ void activate(const T& tile, M& maps, Parameters& next) {
  uint2 norms[T::OCTETS];
#pragma unroll
  for (int octet = 0; octet < T::OCTETS; octet++) norms[octet] = __ldg(next.norms + T::channel_pair(octet));
  next.norms += T::CHANNELS / 2;

  __syncthreads();
#pragma unroll
  for (int part = 0; part < 2; part++) {
    const int pixel = 8 * part + lane() / 4, corner = M::cell(T::patch(pixel), T::top(), T::column(pixel));
#pragma unroll
    for (int octet = 0; octet < T::OCTETS; octet++)
#pragma unroll
      for (int row = 0; row < T::ROWS; row++) {
        uint4* cell = &maps.planes[T::group() * T::OCTETS + octet][corner + row * M::PITCH];
        reinterpret_cast<unsigned*>(cell)[lane() % 4] =
            fma_relu_halves(tile.sums[row][octet][part], norms[octet].x, norms[octet].y);
      }
  }
  __syncthreads();
}

// tile += convolution(maps), of TAPS x TAPS and of the stride that the two sides imply.
// An input row is loaded once for all the output rows that it touches.
template <int TAPS, class T, class M>
__device__ __forceinline__ void convolve(const M& maps, T& tile, Parameters& next) {
  constexpr int STRIDE = M::SIDE / T::SIDE, REACH = TAPS / 2, INPUT_ROWS = STRIDE * (T::ROWS - 1) + TAPS;
  constexpr int SLICES = M::CHANNELS / 16, PAIRS = T::OCTETS / 2, GROUP_WEIGHTS = TAPS * SLICES * TAPS * PAIRS * 32;
  const int pixel = lane() % 16;
  const int corner = M::cell(T::patch(pixel), STRIDE * T::top() - REACH, STRIDE * T::column(pixel) - REACH);
  const uint4* fragments = next.weights + T::group() * GROUP_WEIGHTS + lane();
  next.weights += T::GROUPS * GROUP_WEIGHTS;

#pragma unroll 1
  for (int dx = 0; dx < TAPS; dx++)
#pragma unroll
    for (int slice = 0; slice < SLICES; slice++) {
      uint4 weights[TAPS][PAIRS];
#pragma unroll
      for (int i = 0; i < TAPS * PAIRS; i++, fragments += 32) weights[i / PAIRS][i % PAIRS] = __ldg(fragments);
#pragma unroll
      for (int y = 0; y < INPUT_ROWS; y++) {
        const bool border = T::BANDS == 1 && (y < REACH || y >= M::SIDE + REACH);
        if (border || y % STRIDE >= TAPS) continue;
        unsigned inputs[4];
        ldmatrix(inputs, &maps.planes[2 * slice + lane() / 16][corner + y * M::PITCH + dx]);
#pragma unroll
        for (int dy = 0; dy < TAPS; dy++) {
          const int row = (y - dy) / STRIDE;
          if (y < dy || (y - dy) % STRIDE != 0 || row >= T::ROWS) continue;
#pragma unroll
          for (int pair = 0; pair < PAIRS; pair++) tile.accumulate(row, 2 * pair, inputs, weights[dy][pair]);
        }
      }
    }
}

template <class T, class M>
__device__ __forceinline__ void residual_blocks(int blocks, T& skip, M& maps, Parameters& next) {
#pragma unroll 1
  for (int block = 0; block < blocks; block++) {
    activate(skip, maps, next);
    T hidden = {};
    convolve<3>(maps, hidden, next);
    activate(hidden, maps, next);
    convolve<3>(maps, skip, next);
  }
}

// The first half of the block that widens: its projection, then its first convolution.
template <class T, class M>
__device__ __forceinline__ void hand_over(const T& skip, M& maps, Parameters& next, uint4* skips, uint4* hiddens) {
  activate(skip, maps, next);
  Tile<2 * T::CHANNELS, T::SIDE / 2, 4> projected = {}, hidden = {};
  convolve<1>(maps, projected, next);
  projected.store(skips);
  convolve<3>(maps, hidden, next);
  hidden.store(hiddens);
}

// The second half of that block.
template <class T, class M>
__device__ __forceinline__ void take_over(T& skip, M& maps, Parameters& next, const uint4* skips, const uint4* hiddens) {
  T hidden;
  hidden.load(hiddens);
  skip.load(skips);
  activate(hidden, maps, next);
  convolve<3>(maps, skip, next);
}

// The first convolution, of pixel / 256 (exact in half precision), as one mma over a 4 x 4 window whose last row and
// column have zero weights. A lane supplies the window's row lane % 4.
template <class T>
__device__ __forceinline__ void stem(const unsigned char* patch, T& tile, Parameters& next) {
  constexpr int SIDE = T::SIDE, PITCH = SIDE + 8;  // the four rows of a window fall in different banks
  __shared__ unsigned neighbours[SIDE + 3][PITCH];  // pixels x and x + 1
  const auto grey = [&](unsigned y, unsigned x) { return y < SIDE && x < SIDE ? patch[y * SIDE + x] / 256.f : 0.f; };
#pragma unroll
  for (int first = 0; first < (SIDE + 3) * PITCH; first += THREADS) {
    const int y = (first + threadIdx.x) / PITCH, x = (first + threadIdx.x) % PITCH;
    if (y < SIDE + 3) neighbours[y][x] = pack_halves(grey(y - 1, x - 1), grey(y - 1, x));
  }
  const uint4 weights = __ldg(next.weights + lane());
  next.weights += 32;
  __syncthreads();
#pragma unroll
  for (int row = 0; row < T::ROWS; row++) {
    const unsigned* window = &neighbours[T::top() + row + lane() % 4][T::column(lane() / 4)];
    const unsigned inputs[4] = {window[0], window[8], window[2], window[10]};
    tile.accumulate(row, 0, inputs, weights);
  }
}

// descriptors = mean over pixels of relu(batch_norm(tile)), summed in float32. Each half of the strip is a patch.
template <class T>
__device__ __forceinline__ void pool(const T& tile, const Parameters& next, float2* descriptors, int count) {
#pragma unroll
  for (int octet = 0; octet < T::OCTETS; octet++) {
    const uint2 norm = __ldg(next.norms + T::channel_pair(octet));
#pragma unroll
    for (int part = 0; part < 2; part++) {
      float2 sum = {0, 0};
#pragma unroll
      for (int row = 0; row < T::ROWS; row++) {
        const float2 value = unpack_halves(fma_relu_halves(tile.sums[row][octet][part], norm.x, norm.y));
        sum.x += value.x, sum.y += value.y;
      }
#pragma unroll
      for (int lanes = 4; lanes < 32; lanes *= 2)
        sum.x += __shfl_xor_sync(~0u, sum.x, lanes), sum.y += __shfl_xor_sync(~0u, sum.y, lanes);
      const int patch = 4 * blockIdx.x + T::patch(8 * part);
      constexpr float PIXELS = T::SIDE * T::SIDE;
      if (lane() < 4 && patch < count)
        descriptors[patch * (T::CHANNELS / 2) + T::channel_pair(octet)] = float2{sum.x / PIXELS, sum.y / PIXELS};
    }
  }
}

// Three blocks fit a multiprocessor here; the later stages would spill registers with more than two.
// Blocks past `count` repeat the last patch, to fill the later stages' groups of four.
__global__ void __launch_bounds__(THREADS, 3)
    first_stage(const uint4* weights, const uint2* norms, int blocks, const unsigned char* patches, int count,
                uint4* skips_out, uint4* hiddens_out) {
  __shared__ Maps<16, 32> maps;
  Parameters next = {weights, norms};
  Tile<16, 32, 16> skip = {};
  maps.clear_borders();
  stem(patches + 32 * 32 * min(int(blockIdx.x), count - 1), skip, next);
  residual_blocks(blocks, skip, maps, next);
  hand_over(skip, maps, next, skips_out, hiddens_out);
}

__global__ void __launch_bounds__(THREADS, 2)
    second_stage(const uint4* weights, const uint2* norms, int blocks, const uint4* skips, const uint4* hiddens,
                 uint4* skips_out, uint4* hiddens_out) {
  __shared__ Maps<32, 16> maps;
  Parameters next = {weights, norms};
  Tile<32, 16, 8> skip;
  maps.clear_borders();
  take_over(skip, maps, next, skips, hiddens);
  residual_blocks(blocks - 1, skip, maps, next);
  hand_over(skip, maps, next, skips_out, hiddens_out);
}

__global__ void __launch_bounds__(THREADS, 2)
    third_stage(const uint4* weights, const uint2* norms, int blocks, const uint4* skips, const uint4* hiddens,
                float2* descriptors, int count) {
  __shared__ Maps<64, 8> maps;
  Parameters next = {weights, norms};
  Tile<64, 8, 8> skip;
  maps.clear_borders();
  take_over(skip, maps, next, skips, hiddens);
  residual_blocks(blocks - 1, skip, maps, next);
  pool(skip, next, descriptors, count);
}
