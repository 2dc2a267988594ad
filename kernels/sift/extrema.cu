// Finds and refines the maxima of the difference of Gaussians in one band. The differences are never stored.
// A thread owns one pixel in all layers; on blank paper it stops after four loads.

constexpr int LAYERS = 3;
constexpr int BORDER = 5;
constexpr int REFINEMENT_STEPS = 5;
constexpr int MAX_DRIFT = 8;
constexpr float CANDIDATE_CONTRAST = 1;
constexpr float KEYPOINT_CONTRAST = 0.04f * 255 / LAYERS;
constexpr float EDGE_RATIO = 10;

// The difference of Gaussians around one pixel of one layer.
struct Response {
  const float* centre;
  int pitch, plane;

  __device__ float at(int offset) const { return centre[offset + plane] - centre[offset]; }
  __device__ float slope(int step) const { return (at(step) - at(-step)) / 2; }
  __device__ float curvature(int step) const { return at(step) + at(-step) - 2 * at(0); }
  __device__ float twist(int a, int b) const { return ((at(a + b) - at(b - a)) - (at(a - b) - at(-a - b))) / 4; }

  __device__ float highest_in_square(int offset) const {
    float highest = at(offset);
#pragma unroll
    for (int i = 0; i < 9; ++i) highest = fmaxf(highest, at(offset + (i / 3 - 1) * pitch + i % 3 - 1));
    return highest;
  }
  __device__ bool is_maximum() const {
    const float value = at(0);
    return value >= highest_in_square(0) && value >= fmaxf(highest_in_square(-plane), highest_in_square(plane));
  }
};

// The offset to the peak of the local quadratic, and whether that is a strong, round blob.
struct Peak {
  float dx, dy, ds;
  bool is_blob;

  __device__ Peak(const Response& r) {
    const float gx = r.slope(1), gy = r.slope(r.pitch), gs = r.slope(r.plane);
    const float xx = r.curvature(1), yy = r.curvature(r.pitch), ss = r.curvature(r.plane);
    const float xy = r.twist(1, r.pitch), xs = r.twist(1, r.plane), ys = r.twist(r.pitch, r.plane);
    // The Hessian's cofactors.
    const float cxx = yy * ss - ys * ys, cyy = xx * ss - xs * xs, css = xx * yy - xy * xy;
    const float cxy = xs * ys - xy * ss, cxs = xy * ys - xs * yy, cys = xy * xs - xx * ys;
    const float determinant = xx * cxx + xy * cxy + xs * cxs;
    const float factor = determinant != 0 ? -1 / determinant : 0;
    dx = factor * (cxx * gx + cxy * gy + cxs * gs);
    dy = factor * (cxy * gx + cyy * gy + cys * gs);
    ds = factor * (cxs * gx + cys * gy + css * gs);
    is_blob = r.at(0) + (gx * dx + gy * dy + gs * ds) / 2 >= KEYPOINT_CONTRAST &&
              (xx + yy) * (xx + yy) * EDGE_RATIO < (EDGE_RATIO + 1) * (EDGE_RATIO + 1) * css;
  }
};

__device__ inline bool may_move(float to, int start, int length) {
  return to >= max(start - MAX_DRIFT, BORDER) && to <= min(start + MAX_DRIFT, length - BORDER - 1);
}

// Appends rows of x, y, octave and level to `points`. `count` goes on past `capacity`, so the host sees an overflow.
__global__ void find_keypoints(const float* __restrict__ levels, int pitch, int plane, int octave, int octave_height,
                               int octave_width, int top, int left, int height, int width, int halo,
                               float4* __restrict__ points, int capacity, int* count) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  const int start_x = left + column, start_y = top + row;
  if (column >= width || row >= height || min(start_x, start_y) < BORDER) return;
  if (start_x >= octave_width - BORDER || start_y >= octave_height - BORDER) return;
  const auto response = [&](int x, int y, int layer) {
    return Response{levels + layer * plane + (y - top + halo) * pitch + x - left + halo, pitch, plane};
  };

  float values[LAYERS];
#pragma unroll
  for (int i = 0; i < LAYERS; ++i) values[i] = response(start_x, start_y, i + 1).at(0);
  unsigned candidates = 0;
#pragma unroll
  for (int i = 0; i < LAYERS; ++i) {
    const float rival = fmaxf(values[max(i - 1, 0)], values[min(i + 1, LAYERS - 1)]);
    if (values[i] > CANDIDATE_CONTRAST && values[i] >= rival) candidates |= 1 << i;
  }

  for (; candidates; candidates &= candidates - 1) {
    int x = start_x, y = start_y, layer = __ffs(candidates);
    if (!response(x, y, layer).is_maximum()) continue;
    for (int step = 0; step < REFINEMENT_STEPS; ++step) {
      const Peak peak(response(x, y, layer));
      if (fabsf(peak.dx) < 0.5f && fabsf(peak.dy) < 0.5f && fabsf(peak.ds) < 0.5f) {
        const int slot = peak.is_blob ? atomicAdd(count, 1) : capacity;
        const float zoom = ldexpf(1.0f, octave);
        if (slot < capacity)
          points[slot] = make_float4((x + peak.dx) * zoom, (y + peak.dy) * zoom, octave, layer + peak.ds);
        break;
      }
      const float to_x = x + rintf(peak.dx), to_y = y + rintf(peak.dy), to_layer = layer + rintf(peak.ds);
      if (!may_move(to_x, start_x, octave_width) || !may_move(to_y, start_y, octave_height)) break;
      if (!(to_layer >= 1 && to_layer <= LAYERS)) break;
      x = static_cast<int>(to_x), y = static_cast<int>(to_y), layer = static_cast<int>(to_layer);
    }
  }
}
