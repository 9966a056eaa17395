// A thread group of at most a warp walks along a line and carries its sum. Lines that are too few
// to fill a GPU are cut into pieces: one launch sums each piece, those totals get an exclusive
// cumulative sum of their own, and a last launch walks along each piece from there.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/any_element.hpp>
#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/common/reduction.hpp>
#include <cuactor/kernels/common/stored_type.hpp>
#include <cuactor/kernels/core/workspace.hpp>
#include <cuactor/kernels/scan/scan.hpp>

namespace cuactor::detail {
namespace {

/// The elements that a thread asks for before it uses the first.
constexpr int scan_batch = 8;

/// One launch. Job `piece * lines + line` has one piece of one line.
struct ScanPass {
  ScanLines lines;
  DType dtype;
  std::int64_t pieces;
  std::int64_t piece_length;
  ThreadGrouping grouping;

  void* x = nullptr;
  void* y = nullptr;
  /// [lines, pieces], if there are several pieces.
  void* totals = nullptr;
  /// Whether it writes the totals. Otherwise they hold the sum before each piece, and it writes y.
  bool makes_totals = false;
};

template <class Total>
using ScanBatch = std::array<Total, scan_batch>;

/// The group holds elements `turn * size + member` of a stretch of a line. Replaces them by their
/// cumulative sums from `carry` on, and gives the next carry. The whole warp must call it.
template <class Total>
__device__ Total scan_batch_from(Total carry, ScanBatch<Total>& values, unsigned size,
                                 bool exclusive) {
  const unsigned member = threadIdx.x & (size - 1);
  const auto width = static_cast<int>(size);
  for (unsigned distance = 1; distance < size; distance *= 2) {
    static_for<scan_batch>([&](int turn) {
      const Total earlier = __shfl_up_sync(~0U, values[turn], distance, width);
      values[turn] += member >= distance ? earlier : 0;
    });
  }
  static_for<scan_batch>([&](int turn) {
    const Total total = __shfl_sync(~0U, values[turn], width - 1, width);
    if (exclusive) {
      const Total earlier = __shfl_up_sync(~0U, values[turn], 1, width);
      values[turn] = member > 0 ? earlier : 0;
    }
    values[turn] += carry;
    carry += total;
  });
  return carry;
}

template <class Real>
__global__ void __launch_bounds__(block_threads)
    run_scan_pass(const __grid_constant__ ScanPass pass) {
  using Total = Modular<Real>;
  follow_earlier_kernels();
  ThreadGroup::for_each_job(pass.grouping, [&](std::int64_t job, const ThreadGroup& threads) {
    const ScanLines& lines = pass.lines;
    const std::int64_t piece = pass.pieces > 1 ? job / lines.starts.count() : 0;
    const std::int64_t line = job - (piece * lines.starts.count());
    const auto start = lines.starts.at(line);
    const auto size = static_cast<int>(threads.size());
    const std::int64_t begin = piece * pass.piece_length;
    // A group that is left over, or has a short piece, still takes part in its warp's shuffles.
    const std::int64_t end =
        threads.first() < size ? std::min(begin + pass.piece_length, lines.length) : 0;
    auto* totals = static_cast<Total*>(pass.totals);
    Total carry = pass.pieces > 1 && !pass.makes_totals ? totals[(line * pass.pieces) + piece] : 0;

    for (std::int64_t done = 0; done < pass.piece_length; done += scan_batch * size) {
      const std::int64_t first = begin + done + threads.first();
      const auto at = lines.at(start, first);
      const auto left = static_cast<int>(std::clamp<std::int64_t>(end - first, 0, INT32_MAX));
      const int step = lines.reverse ? -size : size;
      ScanBatch<Total> values;
      visit_stored<Real>(pass.dtype, pass.x, [&]<class T>(const T* x) {
        T loaded[scan_batch]{};
        static_for<scan_batch>([&](int turn) {
          if (turn * size < left) {
            loaded[turn] = x[at[0] + (turn * step * lines.x_step)];
          }
        });
        static_for<scan_batch>(
            [&](int turn) { values[turn] = static_cast<Total>(convert<Real>(loaded[turn])); });
      });
      if (pass.makes_totals) {
        static_for<scan_batch>([&](int turn) { carry += values[turn]; });
        continue;
      }
      carry = scan_batch_from(carry, values, threads.size(), lines.exclusive);
      visit_stored<Real>(pass.dtype, pass.y, [&](auto* y) {
        static_for<scan_batch>([&](int turn) {
          if (turn * size < left) {
            store_wrapped(y + (at[1] + (turn * step * lines.y_step)),
                          static_cast<Real>(values[turn]));
          }
        });
      });
    }
    if (pass.makes_totals) {
      carry = threads.reduce(carry, Sum{});
      if (threads.leads()) {
        totals[(line * pass.pieces) + piece] = carry;
      }
    }
  });
}

ScanPass divide_scan(const ScanLines& lines, DType dtype) {
  constexpr std::int64_t threads_wanted = 1 << 18;
  constexpr std::int64_t least_side_by_side = 8;
  constexpr std::int64_t batches_worth_pieces = 8;
  // Where lines lie side by side, a thread for each makes the loads coalesce.
  const bool side_by_side = lines.starts.row_length() >= least_side_by_side &&
                            lines.starts.row_strides()[0] < lines.x_step;
  unsigned size = 1;
  while (!side_by_side && size < warp_threads && size * scan_batch < lines.length) {
    size *= 2;
  }
  const std::int64_t stretch = size * scan_batch;
  const std::int64_t pieces_wanted = threads_wanted / size / lines.starts.count();
  const std::int64_t piece_length =
      pieces_wanted > 4 && lines.length > batches_worth_pieces * stretch
          ? divide_up(lines.length, pieces_wanted * stretch) * stretch
          : lines.length;
  const std::int64_t pieces = divide_up(lines.length, piece_length);
  return {.lines = lines,
          .dtype = dtype,
          .pieces = pieces,
          .piece_length = piece_length,
          .grouping = {lines.starts.count() * pieces, size, block_threads / size, false}};
}

void launch_scan_pass(DeviceStream& stream, const ScanPass& pass) {
  launch_kernel(stream,
                visit_compute_type(pass.dtype, [&]<class Real>() { return &run_scan_pass<Real>; }),
                {.blocks = pass.grouping.blocks(), .early = true}, pass);
}

class ScanPlan final : public Plan {
 public:
  explicit ScanPlan(const Arguments& arguments) {
    const TensorView& x = arguments.tensors[0];
    const DType totals_dtype = visit_compute_type(x.dtype, [&]<class T>() { return dtype_of<T>; });
    levels_.push_back(divide_scan(
        ScanLines::of(x, arguments.tensors[1], arguments.parameters<ScanParameters>()), x.dtype));
    while (levels_.back().pieces > 1) {
      const ScanPass& cut = levels_.back();
      const Layout totals = Layout::packed({cut.lines.starts.count(), cut.pieces});
      places_.push_back(bytes_);
      bytes_ += aligned_size(static_cast<std::size_t>(totals.count()) * size_of(totals_dtype));
      levels_.push_back(divide_scan(ScanLines::of(totals, totals, {.exclusive = 1}), totals_dtype));
    }
  }

  [[nodiscard]] std::string route() const override {
    return levels_.size() > 1 ? "own kernel, in pieces" : "own kernel";
  }
  [[nodiscard]] std::size_t workspace_bytes() const override { return bytes_; }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    enqueue(stream, 0, arguments.tensors[0].data, arguments.tensors[1].data, workspace);
    return check_launch("the cumulative sum kernel");
  }

 private:
  void enqueue(DeviceStream& stream, std::size_t level, void* x, void* y, void* workspace) const {
    ScanPass pass = levels_[level];
    pass.x = x;
    pass.y = y;
    if (pass.pieces > 1) {
      pass.totals = after(workspace, places_[level]);
      pass.makes_totals = true;
      launch_scan_pass(stream, pass);
      enqueue(stream, level + 1, pass.totals, pass.totals, workspace);
      pass.makes_totals = false;
    }
    launch_scan_pass(stream, pass);
  }

  /// The first is the request's own, and each other has the totals of the one before it.
  std::vector<ScanPass> levels_;
  /// Where each level's totals lie in the workspace.
  std::vector<std::size_t> places_;
  std::size_t bytes_ = 0;
};

}  // namespace

Result<std::unique_ptr<Plan>> build_cumulative_sum_on_cuda(Context& /*context*/,
                                                           const Arguments& arguments) {
  return std::make_unique<ScanPlan>(arguments);
}

}  // namespace cuactor::detail
