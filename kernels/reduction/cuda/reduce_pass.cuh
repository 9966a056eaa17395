#pragma once

// The kernel that can do any reduction. There are faster ones in sum_pass.cuh and extreme_pass.cuh.
//
// A thread loads `width` neighbouring elements at once, an item, and keeps a total for each of
// them, a lane. If x is contiguous along its terms, as in a sum of rows, the lanes are combined at
// the end. If it is contiguous across its outputs, as in a sum of columns, each lane is an output.

#include <algorithm>
#include <array>
#include <cstdint>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/reduction/formula.hpp>
#include <cuactor/kernels/reduction/reduction.hpp>

namespace cuactor::detail {

/// The items that a thread asks for before it uses the first.
constexpr int reduce_batch(int width) {
  return width == 1 ? 8 : 4;
}

/// One launch. Job `piece * sets + set` reduces one piece of the items of one set of outputs.
struct ReducePass {
  ReducedAxes axes;
  ReduceFormula formula;
  int width = 1;
  /// Whether neighbouring lanes and threads have neighbouring outputs. A set is then `width`
  /// outputs, and otherwise one.
  bool across = false;
  std::int64_t sets = 0;
  std::int64_t items = 0;
  /// With more than one, y takes the partial results, as [pieces, outputs].
  std::int64_t pieces = 1;
  std::int64_t piece_items = 0;
  /// Whether x holds such partial results.
  bool reads_partials = false;
  ThreadGrouping grouping{};

  void* x = nullptr;
  DType x_dtype = DType::f32;
  ReduceOutput y{};
  /// For `ArgMax` and `ArgMin`, the index that goes with each partial result.
  std::int64_t* partial_indices = nullptr;
};

/// What one job of a pass reduces.
struct ReducePiece {
  __device__ ReducePiece(const ReducePass& pass, std::int64_t job)
      : piece(pass.pieces > 1 ? job / pass.sets : 0),
        output((job - (piece * pass.sets)) * (pass.across ? pass.width : 1)),
        at(pass.axes.starts.at(output)),
        items(
            static_cast<int>(std::min(pass.piece_items, pass.items - (piece * pass.piece_items)))) {
  }

  /// Where the set's terms start in x.
  [[nodiscard]] __device__ std::int64_t start(const ReducePass& pass) const {
    return pass.reads_partials ? output : at[0];
  }
  /// Where the result of one of its outputs goes in y.
  [[nodiscard]] __device__ std::int64_t place(const ReducePass& pass, int lane) const {
    return pass.pieces > 1 ? (piece * pass.axes.starts.count()) + output + lane
                           : at[1] + (lane * pass.axes.starts.row_strides()[1]);
  }

  std::int64_t piece;
  /// The set's first output, and where that lies in x and y.
  std::int64_t output;
  OffsetCalculator<2>::Offsets at;
  int items;
};

/// `lanes[wanted]`. A computed subscript would take the lanes out of the registers.
template <class Real, std::size_t width>
__device__ Real lane_of(const std::array<Real, width>& lanes, int wanted) {
  Real value = lanes[0];
  static_for<width>([&](int lane) { value = lane == wanted ? lanes[lane] : value; });
  return value;
}

template <class Real, int width>
class ReduceJob {
 public:
  __device__ ReduceJob(const ReducePass& pass, std::int64_t job, const ThreadGroup& threads)
      : pass_(pass), threads_(threads), job_(pass, job) {}

  __device__ void run() const {
    const ReduceFormula& formula = pass_.formula;
    Lanes pivots;
    static_for<width>([&](int lane) { pivots[lane] = 1; });
    Lanes firsts{};
    Lanes totals{};
    // As a loop, so that the code of a sweep is compiled once.
#pragma unroll 1
    for (int round = 0; round < 2; ++round) {
      totals = sweep(round == 0 ? formula.first : formula.second, pivots);
      if (round == 0) {
        firsts = totals;
        bool again = false;
        static_for<width>([&](int lane) {
          pivots[lane] = formula.pivot(firsts[lane]);
          again = again || formula.needs_second_sweep(firsts[lane]);
        });
        // The block's threads meet in a sweep, so they must agree.
        if (formula.finish == ReduceFormula::Finish::scaled_root) {
          again = __syncthreads_or(again) != 0;
        }
        if (!again) {
          break;
        }
      }
    }
    const int outputs = threads_.leads() ? (pass_.across ? width : 1) : 0;
#pragma unroll 1
    for (int lane = 0; lane < outputs; ++lane) {
      store(lane, lane_of(firsts, lane), lane_of(totals, lane));
    }
  }

 private:
  static constexpr int batch = reduce_batch(width);
  using Lanes = std::array<Real, width>;
  using Batch = std::array<Lanes, batch>;

  [[nodiscard]] __device__ int terms_per_item() const { return pass_.across ? 1 : width; }
  [[nodiscard]] __device__ std::int64_t first_term() const {
    return job_.piece * pass_.piece_items * terms_per_item();
  }

  /// Gives every thread of the group the totals.
  [[nodiscard]] __device__ Lanes sweep(ReduceSweep steps, const Lanes& pivots) const {
    const auto step = static_cast<int>(threads_.size());
    Lanes totals;
    static_for<width>([&](int lane) { totals[lane] = steps.identity<Real>(); });
    for (int item = threads_.first(); item < job_.items; item += batch * step) {
      Batch values = load(item, step);
      steps.with_transform<Real>([&](const auto& transform) {
        static_for<batch * width>([&](int index) {
          const int turn = index / width;
          const int lane = index % width;
          const int position =
              ((item + (turn * step)) * terms_per_item()) + (pass_.across ? 0 : lane);
          values[turn][lane] = transform(values[turn][lane], pivots[lane], position);
        });
      });
      steps.with_combine<Real>([&](const auto& combine) {
        static_for<batch>([&](int turn) {
          if (item + (turn * step) < job_.items) {
            static_for<width>(
                [&](int lane) { totals[lane] = combine(totals[lane], values[turn][lane]); });
          }
        });
      });
    }
    if (!pass_.across) {
      static_for<width - 1>([&](int lane) { totals[0] = steps(totals[0], totals[lane + 1]); });
    }
    static_for<width>([&](int lane) {
      totals[lane] = lane == 0 || pass_.across ? threads_.reduce(totals[lane], steps) : totals[0];
    });
    return totals;
  }

  /// Items past the piece's end repeat its last.
  [[nodiscard]] __device__ Batch load(int item, int step) const {
    const OffsetCalculator<1>& terms = pass_.axes.terms;
    const auto term_in = [&](int turn) {
      return first_term() + (min(item + (turn * step), job_.items - 1) * terms_per_item());
    };
    std::int64_t offsets[batch]{};
    if (terms.row_length() == terms.count()) {
      static_for<batch>([&](int turn) { offsets[turn] = term_in(turn) * terms.row_strides()[0]; });
    } else {
      // The offsets are shifted in from the end, so that the divisions are compiled once.
#pragma unroll 1
      for (int turn = 0; turn < batch; ++turn) {
        static_for<batch - 1>([&](int index) { offsets[index] = offsets[index + 1]; });
        offsets[batch - 1] = terms.at(term_in(turn))[0];
      }
    }
    Batch values;
    visit_stored<Real>(pass_.x_dtype, pass_.x, [&]<class T>(const T* x) {
      const T* start = x + job_.start(pass_);
      AlignedVector<T, width> loaded[batch];
      static_for<batch>(
          [&](int turn) { loaded[turn] = AlignedVector<T, width>::load(start + offsets[turn]); });
      static_for<batch * width>([&](int index) {
        values[index / width][index % width] =
            convert<Real>(loaded[index / width].values[index % width]);
      });
    });
    return values;
  }

  __device__ void store(int lane, Real first, Real total) const {
    const std::int64_t outputs = pass_.axes.starts.count();
    const bool is_partial = pass_.pieces > 1;
    const std::int64_t to = job_.place(pass_, lane);
    if (pass_.formula.finish == ReduceFormula::Finish::index) {
      // A term has matched, unless x changed between the sweeps.
      const int terms = job_.items * terms_per_item();
      const bool found = total >= 0 && total < static_cast<Real>(terms);
      std::int64_t index = first_term() + (found ? static_cast<int>(total) : 0);
      if (pass_.reads_partials) {
        index = pass_.partial_indices[(index * outputs) + job_.output];
      }
      if (!is_partial) {
        pass_.y.store(to, index);
        return;
      }
      pass_.partial_indices[to] = index;
    }
    pass_.y.store(to, pass_.formula.value(first, total));
  }

  const ReducePass& pass_;
  ThreadGroup threads_;
  ReducePiece job_;
};

template <class Real, int width>
__global__ void __launch_bounds__(block_threads, sizeof(Real) == sizeof(float) ? 3 : 2)
    run_reduce_pass(const __grid_constant__ ReducePass pass) {
  follow_earlier_kernels();
  ThreadGroup::for_each_job(pass.grouping, [&](std::int64_t job, const ThreadGroup& threads) {
    ReduceJob<Real, width>(pass, job, threads).run();
  });
}

}  // namespace cuactor::detail
