// A block loads a tile of entries into shared memory: one segment of a long line, or many short
// lines. A bitonic network leaves the best k of each segment, as a sorted run. If a line then has
// several runs, they go through the same kernel again, or for a large k are merged in pairs.
//
// Sorting is slow, so a line that is longer than a tile is first thinned out, unless k is too: a
// radix select leaves the best k of each segment, in any order.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <vector>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/core/workspace.hpp>
#include <cuactor/kernels/top_k/cuda/bitonic_tile.cuh>
#include <cuactor/kernels/top_k/cuda/radix_select.cuh>
#include <cuactor/kernels/top_k/top_k.hpp>

namespace cuactor::detail {
namespace {

/// What a line consists of between two launches. Runs may end in padding.
struct SortedRuns {
  std::int64_t count;
  std::int64_t length;

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t entries() const { return count * length; }
};

enum class TopKMethod : std::uint8_t { thin_out, sort_tiles, merge };

/// One launch.
struct TopKPass {
  TopKMethod method;
  /// Until the first tiles are sorted, each entry is a run.
  SortedRuns before;
  SortedRuns after;
  /// The entries of a tile that give one run, a power of two.
  unsigned segment = 0;
  /// `after.length`, rounded up to a power of two.
  unsigned run = 0;
};

/// Where a launch reads and writes.
template <class Word>
struct TopKBuffers {
  using Entry = TopKEntry<Word>;

  /// Puts an entry in its place in one of the line's new runs. The last run goes to the outputs.
  __device__ void put(const TopKPass& pass, std::int64_t line, std::int64_t run, std::int64_t place,
                      const Entry& entry) const {
    if (pass.after.count > 1) {
      to[(((line * pass.after.count) + run) * pass.after.length) + place] = entry;
    } else {
      lines.write(lines.starts.at(line), place, static_cast<std::int64_t>(entry.index));
    }
  }

  TopKLines lines;
  /// Null in the first launch, which reads x.
  const Entry* from;
  Entry* to;
};

/// A block takes a segment. Only a line's last one may have fewer than k entries to leave.
template <class Word>
__global__ void __launch_bounds__(radix_select_threads)
    thin_out_segments(const __grid_constant__ TopKBuffers<Word> buffers,
                      const __grid_constant__ TopKPass pass) {
  using Entry = TopKEntry<Word>;
  __shared__ RadixSelect<Word> radix;
  follow_earlier_kernels();
  const TopKLines& lines = buffers.lines;
  const std::int64_t per_line = divide_up(pass.before.count, radix_select_segment);
  for (std::int64_t job = blockIdx.x; job < lines.starts.count() * per_line; job += gridDim.x) {
    const std::int64_t line = job / per_line;
    const std::int64_t segment = job - (line * per_line);
    const std::int64_t first = segment * radix_select_segment;
    const auto count = static_cast<unsigned>(segment + 1 < per_line ? radix_select_segment
                                                                    : pass.before.count - first);
    const auto place_of = [](int which) { return threadIdx.x + (which * radix_select_threads); };
    // No branch parts the loads: one past the end repeats the last.
    const auto index_of = [&](int which) { return first + min(place_of(which), count - 1); };
    Entry entries[radix_select_held]{};
    if (buffers.from != nullptr) {
      static_for<radix_select_held>([&](int which) {
        entries[which] = buffers.from[(line * pass.before.count) + index_of(which)];
      });
    } else {
      const std::int64_t start = lines.starts.at(line)[0];
      lines.visit_x([&]<class T>(const T* x) {
        if constexpr (sizeof(T) <= sizeof(Word)) {
          static_for<radix_select_held>([&](int which) {
            const std::int64_t index = index_of(which);
            entries[which] = lines.entry_of<Word>(x[start + (index * lines.steps[0])], index);
          });
        }
      });
    }
    unsigned held = 0;
    static_for<radix_select_held>(
        [&](int which) { held |= place_of(which) < count ? 1U << which : 0; });
    Entry* to = buffers.to + (line * pass.after.count) + (segment * lines.k);
    radix.select(entries, held, min(static_cast<unsigned>(lines.k), count),
                 [&](unsigned place, const Entry& entry) { to[place] = entry; });
  }
}

template <class Word>
__global__ void __launch_bounds__(top_k_threads, 2)
    select_in_tiles(const __grid_constant__ TopKBuffers<Word> buffers,
                    const __grid_constant__ TopKPass pass) {
  using Entry = TopKEntry<Word>;
  __shared__ Entry entries[top_k_tile];
  follow_earlier_kernels();
  const TopKLines& lines = buffers.lines;
  const std::int64_t segments = lines.starts.count() * pass.after.count;
  const std::int64_t per_tile = top_k_tile / pass.segment;
  for (std::int64_t first = blockIdx.x * per_tile; first < segments;
       first += gridDim.x * per_tile) {
    // A tile has one of a line's several segments, or else whole lines.
    const std::int64_t first_line = first / pass.after.count;
    const std::int64_t run = first % pass.after.count;
#pragma unroll 1
    for (unsigned place = threadIdx.x; place < top_k_tile; place += top_k_threads) {
      const std::int64_t line = first_line + (place / pass.segment);
      const std::int64_t index = (run * pass.segment) + (place % pass.segment);
      if (line >= lines.starts.count() || index >= pass.before.entries()) {
        entries[place] = Entry::padding();
      } else if (buffers.from == nullptr) {
        entries[place] = lines.read<Word>(lines.starts.at(line), index);
      } else {
        entries[place] = buffers.from[(line * pass.before.entries()) + index];
      }
    }
    __syncthreads();
    BitonicTile<Entry>(entries, pass.run).select(pass.segment);
#pragma unroll 1
    for (unsigned place = threadIdx.x; place < top_k_tile; place += top_k_threads) {
      const std::int64_t line = first_line + (place / pass.segment);
      if (line < lines.starts.count() && place % pass.segment < pass.after.length) {
        buffers.put(pass, line, run, place % pass.segment, entries[place]);
      }
    }
    __syncthreads();
  }
}

/// Each entry finds its place in the merged run, by counting the entries of the other run that come
/// before it. A last run without a partner gets one of padding.
template <class Word>
__global__ void merge_run_pairs(const __grid_constant__ TopKBuffers<Word> buffers,
                                const __grid_constant__ TopKPass pass) {
  using Entry = TopKEntry<Word>;
  follow_earlier_kernels();
  const std::int64_t length = pass.before.length;
  const std::int64_t per_line = 2 * pass.after.count * length;
  for (std::int64_t job = grid_index(); job < buffers.lines.starts.count() * per_line;
       job += grid_step()) {
    const std::int64_t line = job / per_line;
    const std::int64_t own_run = (job - (line * per_line)) / length;
    const std::int64_t own_place = job - (line * per_line) - (own_run * length);
    const auto entry_at = [&](std::int64_t run, std::int64_t place) {
      return run < pass.before.count
                 ? buffers.from[(line * pass.before.entries()) + (run * length) + place]
                 : Entry::padding();
    };
    const Entry own = entry_at(own_run, own_place);
    std::int64_t earlier = 0;
    for (std::int64_t end = length; earlier < end;) {
      const std::int64_t middle = (earlier + end) / 2;
      const Entry other = entry_at(own_run ^ 1, middle);
      // Of equal entries, which are padding, those of the first run go first.
      if (own_run % 2 == 0 ? other < own : !(own < other)) {
        earlier = middle + 1;
      } else {
        end = middle;
      }
    }
    if (own_place + earlier < pass.after.length) {
      buffers.put(pass, line, own_run / 2, own_place + earlier, own);
    }
  }
}

TopKPass next_top_k_pass(const SortedRuns& runs, std::int64_t k) {
  if (runs.length == 1 && runs.count > top_k_tile && k <= top_k_tile) {
    const std::int64_t left =
        (runs.count / radix_select_segment * k) + std::min(runs.count % radix_select_segment, k);
    return {.method = TopKMethod::thin_out, .before = runs, .after = {left, 1}};
  }
  // Another round of tiles is worth it if it leaves at most a quarter.
  if (runs.length > top_k_tile / 4) {
    return {.method = TopKMethod::merge,
            .before = runs,
            .after = {divide_up(runs.count, 2), std::min(2 * runs.length, k)}};
  }
  const unsigned segment =
      std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(runs.entries(), top_k_tile)));
  const std::int64_t kept = std::min<std::int64_t>(segment, k);
  return {.method = TopKMethod::sort_tiles,
          .before = runs,
          .after = {divide_up(runs.entries(), segment), kept},
          .segment = segment,
          .run = std::bit_ceil(static_cast<unsigned>(kept))};
}

template <class Word>
class TopKPlan final : public Plan {
 public:
  explicit TopKPlan(const TopKLines& lines) : passes_{next_top_k_pass({lines.length, 1}, lines.k)} {
    while (passes_.back().after.count > 1 || passes_.back().method == TopKMethod::thin_out) {
      const SortedRuns runs = passes_.back().after;
      const std::size_t entries = std::min(
          static_cast<std::size_t>(lines.starts.count()) * static_cast<std::size_t>(runs.entries()),
          beyond_any_device / sizeof(Entry));
      std::size_t& bytes = bytes_[(passes_.size() - 1) % 2];
      bytes = std::max(bytes, aligned_size(entries * sizeof(Entry)));
      passes_.push_back(next_top_k_pass(runs, lines.k));
    }
  }

  [[nodiscard]] std::string route() const override {
    return passes_.size() > 1 ? "own kernel, in several passes" : "own kernel";
  }
  [[nodiscard]] std::size_t workspace_bytes() const override { return bytes_[0] + bytes_[1]; }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    TopKBuffers<Word> buffers{TopKLines::of(arguments), nullptr, nullptr};
    const std::int64_t lines = buffers.lines.starts.count();
    for (std::size_t number = 0; number < passes_.size(); ++number) {
      const TopKPass& pass = passes_[number];
      buffers.from = buffers.to;
      buffers.to = static_cast<Entry*>(after(workspace, number % 2 == 0 ? 0 : bytes_[0]));
      if (pass.method == TopKMethod::thin_out) {
        const std::int64_t segments = lines * divide_up(pass.before.count, radix_select_segment);
        launch_kernel(stream, thin_out_segments<Word>,
                      {.blocks = static_cast<unsigned>(std::min<std::int64_t>(segments, 1 << 20)),
                       .threads = radix_select_threads,
                       .early = true},
                      buffers, pass);
      } else if (pass.method == TopKMethod::sort_tiles) {
        const std::int64_t tiles = divide_up(lines * pass.after.count, top_k_tile / pass.segment);
        launch_kernel(stream, select_in_tiles<Word>,
                      {.blocks = static_cast<unsigned>(std::min<std::int64_t>(tiles, 1 << 20)),
                       .threads = top_k_threads,
                       .early = true},
                      buffers, pass);
      } else {
        launch_kernel(stream, merge_run_pairs<Word>,
                      {.blocks = blocks_for(lines * 2 * pass.after.count * pass.before.length),
                       .early = true},
                      buffers, pass);
      }
    }
    return check_launch("the top-k kernel");
  }

 private:
  using Entry = TopKEntry<Word>;

  std::vector<TopKPass> passes_;
  /// The two parts of the workspace, which the launches write in turn.
  std::array<std::size_t, 2> bytes_{};
};

}  // namespace

Result<std::unique_ptr<Plan>> build_top_k_on_cuda(Context& /*context*/,
                                                  const Arguments& arguments) {
  const TopKLines lines = TopKLines::of(arguments);
  if (size_of(lines.dtype) <= sizeof(std::uint32_t) && lines.length <= UINT32_MAX) {
    return std::make_unique<TopKPlan<std::uint32_t>>(lines);
  }
  return std::make_unique<TopKPlan<std::uint64_t>>(lines);
}

}  // namespace cuactor::detail
