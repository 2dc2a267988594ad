// Finds a page's dark areas and its ruled lines, in integers only. __init__.py defines both.

using Byte = unsigned char;

constexpr int CELL = 4;
constexpr int AREA_RADIUS = 4;
constexpr int MARGIN = 2;
constexpr int BRIGHTEST_AREA = 128, RANGE_WEIGHT = 3;
constexpr int INK_CONTRAST = 8;
constexpr int SAMPLES_A_SIDE = 24;
constexpr int RUN_PER_RISE = 40;
constexpr int MOST_GAPS = 2;
constexpr int MOST_NOT_THIN = 18;
constexpr int INK = 1, THIN_IN_Y = 2, THIN_IN_X = 4;

constexpr int TILE = 32;  // cells a side
constexpr int REACH = AREA_RADIUS + MARGIN;
constexpr int LEVELS = TILE + 2 * REACH;
constexpr int MEANS = LEVELS + 2 * AREA_RADIUS;
constexpr int NO_AREA = 255;

__device__ inline int cell_mean(const Byte* __restrict__ grey, int height, int width, int cell_y, int cell_x) {
  int sum = 0;
#pragma unroll
  for (int y = 0; y < CELL; ++y) {
    const Byte* row = grey + static_cast<long long>(min(cell_y * CELL + y, height - 1)) * width;
#pragma unroll
    for (int x = 0; x < CELL; ++x) sum += row[min(cell_x * CELL + x, width - 1)];
  }
  return sum / (CELL * CELL);
}

// The darkest cell of the square that begins at (y, x), if that square is a dark area.
__device__ inline int area_level(const Byte (*means)[MEANS], int y, int x) {
  int darkest = 255, brightest = 0;
  for (int row = 0; row <= 2 * AREA_RADIUS; ++row) {
#pragma unroll
    for (int column = 0; column <= 2 * AREA_RADIUS; ++column) {
      const int mean = means[y + row][x + column];
      darkest = min(darkest, mean), brightest = max(brightest, mean);
    }
    if (brightest + RANGE_WEIGHT * (brightest - darkest) > BRIGHTEST_AREA) return NO_AREA;
  }
  return darkest;
}

// A block owns a tile, and keeps the cells around it in shared memory. Most tiles have no dark area and end early.
__global__ void clear_dark_areas(const Byte* __restrict__ grey, int height, int width, Byte* paper) {
  __shared__ Byte means[MEANS][MEANS];
  __shared__ Byte levels[LEVELS][LEVELS];
  __shared__ int has_area;
  const int rows = (height + CELL - 1) / CELL, columns = (width + CELL - 1) / CELL;
  const int across = (columns + TILE - 1) / TILE;
  const int top = blockIdx.x / across * TILE, left = blockIdx.x % across * TILE;
  if (threadIdx.x == 0) has_area = 0;
  for (int at = threadIdx.x; at < MEANS * MEANS; at += blockDim.x) {
    const int y = top - REACH - AREA_RADIUS + at / MEANS, x = left - REACH - AREA_RADIUS + at % MEANS;
    means[at / MEANS][at % MEANS] =
        cell_mean(grey, height, width, min(max(y, 0), rows - 1), min(max(x, 0), columns - 1));
  }
  __syncthreads();
  for (int at = threadIdx.x; at < LEVELS * LEVELS; at += blockDim.x) {
    const int y = top - REACH + at / LEVELS, x = left - REACH + at % LEVELS;
    const bool on_page = y >= 0 && y < rows && x >= 0 && x < columns;
    const int level = on_page ? area_level(means, at / LEVELS, at % LEVELS) : NO_AREA;
    levels[at / LEVELS][at % LEVELS] = level;
    if (level != NO_AREA) has_area = 1;
  }
  __syncthreads();
  if (!has_area) return;
  for (int at = threadIdx.x; at < TILE * TILE; at += blockDim.x) {
    const int y = at / TILE, x = at % TILE;
    int level = NO_AREA;
    for (int row = 0; row <= 2 * REACH; ++row)
#pragma unroll
      for (int column = 0; column <= 2 * REACH; ++column) level = min(level, int{levels[y + row][x + column]});
    if (level == NO_AREA || means[y + REACH + AREA_RADIUS][x + REACH + AREA_RADIUS] + INK_CONTRAST < level) continue;
    for (int row = (top + y) * CELL; row < min((top + y + 1) * CELL, height); ++row)
      for (int column = (left + x) * CELL; column < min((left + x + 1) * CELL, width); ++column)
        paper[static_cast<long long>(row) * width + column] = 0;
  }
}

// Whether the run of ink through a pixel, which is number `place` of `length` that lie `step` apart, is short.
__device__ inline bool is_thin(const Byte* __restrict__ pixel, long long step, int place, int length, int thickness) {
  int run = 1;
  for (int back = 1; back <= place && run <= thickness && pixel[-back * step] < 128; ++back) ++run;
  for (int ahead = 1; place + ahead < length && run <= thickness && pixel[ahead * step] < 128; ++ahead) ++run;
  return run <= thickness;
}

// A thread owns a pixel, here and in erase_lines.
__global__ void mark_thin_ink(const Byte* __restrict__ binary, int height, int width, int thickness, Byte* marks) {
  const long long at = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (at >= static_cast<long long>(height) * width) return;
  int mark = 0;
  if (binary[at] < 128) {
    const int y = at / width, x = at - static_cast<long long>(y) * width;
    mark = INK | THIN_IN_Y * is_thin(binary + at, width, y, height, thickness) |
           THIN_IN_X * is_thin(binary + at, 1, x, width, thickness);
  }
  marks[at] = mark;
}

// One direction of the page: a pixel's place in it, the page's length, and the distance between pixels in memory.
struct Axis {
  int place, length;
  long long step;
  __device__ bool has(int offset) const { return place + offset >= 0 && place + offset < length; }
};

// The marks of a place and of its two neighbours across the line, or -1 beyond the page.
__device__ inline int marks_near(const Byte* __restrict__ mark, Axis along, Axis across, int ahead, int aside) {
  if (!along.has(ahead) || !across.has(aside)) return -1;
  const Byte* place = mark + ahead * along.step + aside * across.step;
  return *place | place[across.has(aside - 1) ? -across.step : 0] | place[across.has(aside + 1) ? across.step : 0];
}

__device__ inline bool is_on_line(const Byte* __restrict__ mark, int thin_mark, Axis along, Axis across, int stride) {
  if (!(*mark & thin_mark)) return false;
  for (int slope = -1; slope <= 1; ++slope) {
    int gaps = 0, not_thin = 0;
    bool failed = false;
    for (int sample = SAMPLES_A_SIDE; sample > 0 && !failed; --sample) {  // The far ones fail soonest.
      const int ahead = sample * stride, aside = slope * ((ahead + RUN_PER_RISE / 2) / RUN_PER_RISE);
      int after = marks_near(mark, along, across, ahead, aside);
      int before = marks_near(mark, along, across, -ahead, -aside);
      if (before < 0) before = max(after, 0);
      if (after < 0) after = before;
      gaps += !(after & INK) + !(before & INK);
      not_thin += !(after & thin_mark) + !(before & thin_mark);
      failed = gaps > MOST_GAPS && not_thin > MOST_NOT_THIN;
    }
    if (!failed) return true;
  }
  return false;
}

__global__ void erase_lines(const Byte* __restrict__ binary, const Byte* __restrict__ marks, int height, int width,
                            int stride, Byte* page) {
  const long long at = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (at >= static_cast<long long>(height) * width) return;
  bool erased = false;
  if (marks[at] & (THIN_IN_Y | THIN_IN_X)) {
    const int y = at / width, x = at - static_cast<long long>(y) * width;
    const Axis down{y, height, width}, right{x, width, 1};
    erased = is_on_line(marks + at, THIN_IN_Y, right, down, stride) ||
             is_on_line(marks + at, THIN_IN_X, down, right, stride);
  }
  page[at] = erased ? 255 : binary[at];
}
