// Residual sums from labels, in row order and with no atomics, so that the bits never vary.
//
// A block is one warp. It owns 32 * EACH dimensions of `cells` clusters of one page and codebook, and keeps their sums
// in shared memory. It reads the page's labels, queues the rows that fall in its clusters, and then fetches queued rows
// many at a time, so that their latencies overlap. Neighbouring blocks share a page, which therefore stays in cache.
constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr int LABELS_AT_ONCE = 8, ROWS_AT_ONCE = 16, QUEUE = 384, MOST_CELLS = 8;
constexpr int CELL_BITS = 4, SPARE_CELL = MOST_CELLS;  // takes the rows that pad the queue, so that no load is in doubt

template <int EACH>
struct alignas(4 * EACH) Values {
  float at[EACH];
};

template <int EACH>
__global__ void __launch_bounds__(32)
sum_residuals(const float* descriptors, long long count, const long long* __restrict__ bounds,
              const float* __restrict__ books, int book_count, int clusters, int dims, int cells,
              const int* __restrict__ labels, long long most_rows, float* sums) {
  using Lane = Values<EACH>;
  __shared__ __align__(16) unsigned queue[QUEUE + ROWS_AT_ONCE];
  __shared__ Lane cell_sums[MOST_CELLS + 1][32], cell_centers[MOST_CELLS + 1][32];
  const unsigned lane = threadIdx.x, parts = (clusters + cells - 1) / cells;
  const int page = blockIdx.x / (parts * book_count), within_page = blockIdx.x % (parts * book_count);
  const int book = within_page / parts;
  const int first_cluster = within_page % parts * cells, mine = min(cells, clusters - first_cluster);
  const int wanted_dim = (blockIdx.y * 32 + lane) * EACH, dim = min(wanted_dim, dims - EACH);
  const size_t cluster_at = (size_t(book) * clusters + first_cluster) * dims + dim;

  for (int cell = 0; cell < mine; cell++) {
    cell_sums[cell][lane] = Lane{};
    cell_centers[cell][lane] = *reinterpret_cast<const Lane*>(books + cluster_at + size_t(cell) * dims);
  }
  const long long start = bounds[page], length = bounds[page + 1] - start;
  const int rows = length > most_rows ? 0 : length;
  labels += book * count + start;
  descriptors += start * dims + dim;

  int queued = 0;
  for (int first = 0; first < rows;) {
    unsigned cell[LABELS_AT_ONCE];
#pragma unroll
    for (int i = 0; i < LABELS_AT_ONCE; i++) {
      const int row = first + 32 * i + lane;
      cell[i] = (row < rows ? labels[row] : -1) - first_cluster;
    }
#pragma unroll
    for (int i = 0; i < LABELS_AT_ONCE; i++, first += 32) {
      const bool is_mine = cell[i] < unsigned(mine);
      const unsigned matches = __ballot_sync(ALL_LANES, is_mine);
      if (is_mine) queue[queued + __popc(matches & ((1u << lane) - 1))] = unsigned(first + lane) << CELL_BITS | cell[i];
      queued += __popc(matches);
    }
    if (queued <= QUEUE - 32 * LABELS_AT_ONCE && first < rows) continue;

    if (lane < ROWS_AT_ONCE) queue[queued + lane] = unsigned(rows - 1) << CELL_BITS | SPARE_CELL;
    __syncwarp();
    for (int next = 0; next < queued; next += ROWS_AT_ONCE) {
      unsigned entries[ROWS_AT_ONCE];
      Lane values[ROWS_AT_ONCE];
#pragma unroll
      for (int i = 0; i < ROWS_AT_ONCE; i++) {
        entries[i] = queue[next + i];
        values[i] = *reinterpret_cast<const Lane*>(descriptors + size_t(entries[i] >> CELL_BITS) * unsigned(dims));
      }
      __syncthreads();  // or the compiler puts each fetch off until its row is added
#pragma unroll
      for (int i = 0; i < ROWS_AT_ONCE; i++) {
        const int target = entries[i] % (1 << CELL_BITS);
        const Lane center = cell_centers[target][lane];
        Lane sum = cell_sums[target][lane];
#pragma unroll
        for (int j = 0; j < EACH; j++) sum.at[j] += values[i].at[j] - center.at[j];
        cell_sums[target][lane] = sum;
      }
    }
    __syncwarp();
    queued = 0;
  }
  if (wanted_dim >= dims) return;
  sums += size_t(page) * book_count * clusters * dims + cluster_at;
  for (int cell = 0; cell < mine; cell++) *reinterpret_cast<Lane*>(sums + size_t(cell) * dims) = cell_sums[cell][lane];
}
