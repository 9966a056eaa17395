#include <algorithm>
#include <cstdint>
#include <type_traits>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/device/cuda/cuda_stream.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/cuda/for_each.cuh>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/copy/conversions.hpp>
#include <cuactor/kernels/copy/copy.hpp>
#include <cuactor/kernels/copy/cuda/interleave.cuh>
#include <cuactor/kernels/copy/cuda/transpose.cuh>

namespace cuactor::detail {
namespace {

/// The values that a thread loads before it stores the first.
template <class Conversion>
constexpr int copied_values_each = sizeof(typename Conversion::Value) == vector_bytes ? 2 : 4;

/// Finding a narrow value's offsets takes longer than moving it. So where an axis divides evenly
/// among a thread's turns, the thread finds the first turn's offsets, and adds these for each next.
struct TurnStep {
  /// Zero if there is no such axis.
  std::int64_t to = 0;
  std::int64_t from = 0;
};

/// Copies in the order of the destination's memory. With a `step`, `offset_calc` covers the first
/// turn only.
template <class Conversion>
__global__ void copy_in_order(Conversion copy,
                              const __grid_constant__ OffsetCalculator<2> offset_calc,
                              TurnStep step) {
  constexpr int turns = copied_values_each<Conversion>;
  const std::int64_t count = offset_calc.count();
  const int indices_each = step.to != 0 ? 1 : turns;
  follow_earlier_kernels();
  for (std::int64_t first = (std::int64_t{blockIdx.x} * block_threads * indices_each) + threadIdx.x;
       first < count; first += grid_step() * indices_each) {
    OffsetCalculator<2>::Offsets at[turns];
    static_for<turns>([&](int turn) {
      if (turn >= indices_each) {
        at[turn] = {at[0][0] + (turn * step.to), at[0][1] + (turn * step.from)};
        return;
      }
      const std::int64_t index = first + (turn * block_threads);
      at[turn] = offset_calc.at(index < count ? index : first);
    });
    typename Conversion::Value values[turns];
    copy.with_load([&](const auto& load) {
      static_for<turns>([&](int turn) { values[turn] = load(at[turn][1]); });
    });
    // A turn past the end repeats the first, so no branch parts the loads.
    static_for<turns>([&](int turn) { copy.store(at[turn][0], values[turn]); });
  }
}

/// Converts one run without gaps. Needing no offsets, it starts its loads at once.
template <class Conversion>
__global__ void convert_run(Conversion copy, std::int64_t count) {
  constexpr int turns = copied_values_each<Conversion>;
  const std::int64_t first = (std::int64_t{blockIdx.x} * block_threads * turns) + threadIdx.x;
  const auto at = [&](int turn) { return first + (turn * block_threads); };
  follow_earlier_kernels();
  typename Conversion::Value values[turns];
  copy.with_load([&](const auto& load) {
    // No branch parts the loads: a turn past the end reads the last value.
    static_for<turns>([&](int turn) { values[turn] = load(std::min(at(turn), count - 1)); });
  });
  static_for<turns>([&](int turn) {
    if (at(turn) < count) {
      copy.store(at(turn), values[turn]);
    }
  });
}

/// A copy's tensors, over the merged axes. The destination's innermost comes first.
struct MergedCopy {
  MergedCopy(const TensorView& source, const TensorView& destination)
      : from(source), to(destination) {
    const OffsetCalculator<2> offset_calc({&destination, &source});
    static_cast<Layout&>(to) = offset_calc.merged(0);
    static_cast<Layout&>(from) = offset_calc.merged(1);
  }

  /// The most neighbours, a power of two, that both tensors can move in one aligned access.
  [[nodiscard]] std::int64_t widest_vector() const {
    std::int64_t bits = to.shape[0];
    for (const TensorView* tensor : {&to, &from}) {
      bits |= tensor->strides[0] == 1
                  ? static_cast<std::int64_t>(tensor->alignment() / size_of(tensor->dtype))
                  : 1;
      for (std::size_t axis = 1; axis < tensor->rank(); ++axis) {
        bits |= tensor->strides[axis];
      }
    }
    return bits & -bits;
  }

  /// Makes the layouts count vectors of `width`.
  void count_in(std::int64_t width) {
    static_cast<Layout&>(to) = in_packs(to, 0, width);
    static_cast<Layout&>(from) = in_packs(from, 0, width);
  }

  /// Cuts the outermost axis that allows it into `turns` parts, and keeps the first.
  TurnStep split_into(int turns) {
    for (std::size_t axis = to.rank() - 1; axis > 0; --axis) {
      const std::int64_t part = to.shape[axis] / turns;
      // A warp's stores should stay neighbours.
      if (to.shape[axis] % turns == 0 && part * to.strides[axis] >= block_threads) {
        to.shape[axis] = from.shape[axis] = part;
        return {part * to.strides[axis], part * from.strides[axis]};
      }
    }
    return {};
  }

  TensorView from;
  TensorView to;
};

template <class Conversion>
void launch_in_order(DeviceStream& stream, const Conversion& copy, MergedCopy tensors) {
  const std::int64_t count = tensors.to.count();
  if constexpr (Conversion::converts) {
    if (OffsetCalculator<2>({&tensors.to, &tensors.from}).is_flat()) {
      const std::int64_t blocks = divide_up(count, block_threads * copied_values_each<Conversion>);
      launch_kernel(stream, convert_run<Conversion>,
                    {.blocks = static_cast<unsigned>(blocks), .early = true}, copy, count);
      return;
    }
  }
  const unsigned blocks = blocks_for(divide_up(count, copied_values_each<Conversion>));
  const bool is_narrow = sizeof(typename Conversion::Value) < vector_bytes;
  const TurnStep step = is_narrow ? tensors.split_into(copied_values_each<Conversion>) : TurnStep{};
  launch_kernel(stream, copy_in_order<Conversion>, {.blocks = blocks, .early = true}, copy,
                OffsetCalculator<2>({&tensors.to, &tensors.from}), step);
}

template <class Conversion>
void launch_conversion(DeviceStream& stream, const Conversion& copy, MergedCopy tensors) {
  if constexpr (requires { typename Conversion::Vectorized; }) {
    if (tensors.widest_vector() >= full_width<float>) {
      tensors.count_in(full_width<float>);
      launch_in_order(stream, typename Conversion::Vectorized{copy.to, copy.from}, tensors);
      return;
    }
  }
  if constexpr (requires { *copy.to; }) {
    using Job = InterleaveJob<std::remove_cvref_t<decltype(*copy.to)>,
                              std::remove_cvref_t<decltype(*copy.from)>>;
    if (const auto matrices = InterleavedMatrices::of(tensors.to, tensors.from, Job::width)) {
      for_each_on_cuda(stream, tensors.to.count() / Job::width, Job{copy.to, copy.from, *matrices});
      return;
    }
  }
  if (const auto tiles = TransposeTiles::of(tensors.to, tensors.from)) {
    launch_kernel(stream, transpose_tiles<Conversion>,
                  {.blocks = static_cast<unsigned>(tiles->starts.count()), .early = true}, copy,
                  *tiles);
  } else {
    launch_in_order(stream, copy, tensors);
  }
}

/// Without a conversion, neighbours move together as one wider word.
void launch_move(DeviceStream& stream, MergedCopy tensors) {
  const std::int64_t width = tensors.widest_vector();
  const std::size_t bytes = static_cast<std::size_t>(width) * size_of(tensors.to.dtype);
  tensors.count_in(width);
  if (bytes == vector_bytes) {
    launch_in_order(stream,
                    MoveElement<uint4>{static_cast<uint4*>(tensors.to.data),
                                       static_cast<const uint4*>(tensors.from.data)},
                    tensors);
    return;
  }
  const DType word = bytes == 1   ? DType::u8
                     : bytes == 2 ? DType::f16
                     : bytes == 4 ? DType::u32
                                  : DType::i64;
  tensors.to.dtype = tensors.from.dtype = word;
  // A row may have become a single word, and the next axis the innermost.
  tensors = MergedCopy(tensors.from, tensors.to);
  visit_conversion(tensors.from, tensors.to,
                   [&](const auto& copy) { launch_conversion(stream, copy, tensors); });
}

}  // namespace

Result<void> copy_on_cuda(DeviceStream& stream, const TensorView& source,
                          const TensorView& destination) {
  const MergedCopy tensors(source, destination);
  if (source.dtype == destination.dtype) {
    launch_move(stream, tensors);
  } else {
    visit_conversion(source, destination,
                     [&](const auto& copy) { launch_conversion(stream, copy, tensors); });
  }
  return check_launch("the copy kernel");
}

}  // namespace cuactor::detail
