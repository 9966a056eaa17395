#include <algorithm>
#include <cstdint>
#include <string>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/common/reduction.hpp>
#include <cuactor/kernels/reduction/reduction.hpp>

namespace cuactor::detail {
namespace {

/// Long sums are cut into pieces, so that a few of them fill a GPU. Job `piece * sums + sum` adds
/// up one piece, whose length counts `AlignedVector`.
struct Pieces {
  std::int64_t count;
  std::int64_t length;
};

/// Writes to `partials`, or straight to `y` if each sum is one piece.
template <int width, class T>
__global__ void __launch_bounds__(max_block_threads)
    sum_pieces(T* y, Accumulator<T>* partials, const T* x, const __grid_constant__ Sums sums,
               Pieces pieces, ThreadGrouping grouping) {
  ThreadGroup::for_each_job(grouping, [&](std::int64_t job, const ThreadGroup& thread_group) {
    const std::int64_t piece = job / sums.starts.count();
    const auto at = sums.starts.at(job - (piece * sums.starts.count()));
    const std::int64_t first = piece * pieces.length;
    const std::int64_t left = (sums.terms.count() / width) - first;
    Accumulator<T> sum = 0;
    thread_group.share(left < pieces.length ? left : pieces.length, [&](std::int64_t index) {
      const auto loaded =
          AlignedVector<T, width>::load(x + at[0] + sums.terms.at((first + index) * width)[0]);
      static_for<width>([&](int component) { sum += widen(loaded.values[component]); });
    });
    sum = thread_group.reduce(sum, Sum{});
    if (thread_group.leads() && pieces.count > 1) {
      partials[job] = sum;
    } else if (thread_group.leads()) {
      blend_into<1>(y + at[1], sums.blend, [&](int) { return sum; });
    }
  });
}

template <class T>
__global__ void __launch_bounds__(max_block_threads)
    sum_partials(T* y, const Accumulator<T>* partials,
                 const __grid_constant__ OffsetCalculator<2> starts, Blend blend,
                 std::int64_t pieces, ThreadGrouping grouping) {
  ThreadGroup::for_each_job(grouping, [&](std::int64_t job, const ThreadGroup& thread_group) {
    Accumulator<T> sum = 0;
    thread_group.share(pieces,
                       [&](std::int64_t piece) { sum += partials[(piece * grouping.jobs) + job]; });
    sum = thread_group.reduce(sum, Sum{});
    if (thread_group.leads()) {
      blend_into<1>(y + starts.at(job)[1], blend, [&](int) { return sum; });
    }
  });
}

class SumPlan final : public Plan {
 public:
  explicit SumPlan(const Arguments& arguments) : sums_(Sums::of(arguments)) {
    constexpr std::int64_t most_partials = 1 << 22;
    constexpr std::int64_t few_sums = 8;

    const TensorView& x = arguments.tensors[0];
    const std::int64_t stride = sums_.terms.row_strides()[0];
    // Without two terms, the stride of one is a stand-in.
    vectorized_ = sums_.terms.count() > 1 && stride == 1 && vector_axis(x).has_value();
    const auto width = static_cast<std::int64_t>(vectorized_ ? vector_bytes / size_of(x.dtype) : 1);
    const std::int64_t items = sums_.terms.count() / width;
    const std::int64_t sums = sums_.starts.count();
    // Jobs count as neighbours only if they are different sums.
    const std::int64_t distance = sums < few_sums ? INT64_MAX : sums_.starts.row_strides()[0];
    // Where sums lie side by side, a piece goes to a thread or a few, and otherwise to a block.
    const std::int64_t usual = distance < stride ? 256 : 4096;
    const std::int64_t most = std::max<std::int64_t>(most_partials / sums, 1);
    pieces_.length = std::max(std::min(usual, items), ((items - 1) / most) + 1);
    pieces_.count = items == 0 ? 1 : ((items - 1) / pieces_.length) + 1;
    grouping_ = ThreadGrouping::of({.jobs = sums * pieces_.count,
                                    .job_distance = distance,
                                    .items = pieces_.length,
                                    .item_distance = stride * width});
    if (pieces_.count > 1) {
      bytes_ = static_cast<std::size_t>(grouping_.jobs) * std::max(size_of(x.dtype), sizeof(float));
    }
  }

  [[nodiscard]] std::string route() const override {
    return pieces_.count > 1 ? "own kernel, in two passes" : "own kernel";
  }
  [[nodiscard]] std::size_t workspace_bytes() const override { return bytes_; }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    visit_floating(arguments.tensors[0].dtype, [&]<class T>() {
      const auto* x = static_cast<const T*>(arguments.tensors[0].data);
      auto* y = static_cast<T*>(arguments.tensors[1].data);
      auto* partials = static_cast<Accumulator<T>*>(workspace);
      const auto kernel = vectorized_ ? sum_pieces<full_width<T>, T> : sum_pieces<1, T>;
      launch_kernel(stream, kernel, {grouping_.blocks(), grouping_.threads()}, y, partials, x,
                    sums_, pieces_, grouping_);
      if (pieces_.count > 1) {
        const std::int64_t sums = sums_.starts.count();
        const ThreadGrouping grouping = ThreadGrouping::of(
            {.jobs = sums, .job_distance = 1, .items = pieces_.count, .item_distance = sums});
        launch_kernel(stream, sum_partials<T>, {grouping.blocks(), grouping.threads()}, y, partials,
                      sums_.starts, sums_.blend, pieces_.count, grouping);
      }
    });
    return check_launch("the sum kernel");
  }

 private:
  Sums sums_;
  bool vectorized_ = false;
  Pieces pieces_{};
  ThreadGrouping grouping_{};
  std::size_t bytes_ = 0;
};

}  // namespace

Result<std::unique_ptr<Plan>> build_reduce_sum_on_cuda(Context& /*context*/,
                                                       const Arguments& arguments) {
  return std::make_unique<SumPlan>(arguments);
}

}  // namespace cuactor::detail
