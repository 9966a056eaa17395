#pragma once

// The pools that the kernels of kernels/pooling decline: those with dilation, indices or u8. Each
// job here makes one output, in f64, and has one instance for all dtypes.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <cuactor/kernels/common/any_element.hpp>
#include <cuactor/kernels/pooling/gradient.hpp>

namespace cuactor::detail {

inline bool is_dilated(const PoolParameters& parameters) {
  return std::ranges::max(parameters.window.dilation) > 1;
}

/// For the arguments of `pool_forward_kernel`.
inline bool needs_general_pool(const Arguments& arguments) {
  return arguments.tensors[0].dtype == DType::u8 || arguments.tensors[2].present ||
         is_dilated(arguments.parameters<PoolParameters>());
}

Result<void> general_pool_on_cuda(DeviceStream& stream, const Arguments& arguments);
Result<void> general_pool_backward_on_cuda(DeviceStream& stream, const Arguments& arguments,
                                           std::int64_t* winners);

CUACTOR_HOST_DEVICE inline Winner<double> winner_of(const PoolBox& box, const AnyElements& x) {
  Winner<double> winner;
  std::int64_t index = 0;
  box.for_each([&](std::int64_t at) { winner.take(x.load<double>(at), index++); });
  return winner;
}

/// `alpha * result + beta * to[at]`, rounded alike on every backend.
CUACTOR_HOST_DEVICE inline double blended_pool_result(double result, const Blend& blend,
                                                      const AnyElements& to, std::int64_t at) {
  return blend.beta == 0 ? blend.alpha * result
                         : std::fma(blend.alpha, result, blend.beta * to.load<double>(at));
}

/// Writes one element of y, and of the indices if there are any.
class GeneralPool {
 public:
  explicit GeneralPool(const Arguments& arguments);

  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    const auto output = geometry_.outputs.at(index);
    const PoolBox box = geometry_.box<true>(output);
    double result = 0;
    if (geometry_.mode == PoolMode::max) {
      const Winner<double> winner = winner_of(box, x_);
      result = winner.value;
      if (indices_ != nullptr) {
        indices_[index_places_.at(index)[1]] =
            numbering_.box<true>(numbering_.outputs.at(index)).at(winner.index);
      }
    } else {
      box.for_each([&](std::int64_t at) { result += x_.load<double>(at); });
      result /= geometry_.divisor<double, true>(output);
    }
    result = blended_pool_result(result, geometry_.blend, y_, output[0]);
    y_.store(output[0], rounds_ ? std::rint(result) : result);
  }

 private:
  GeneralPool(const TensorView& x, const TensorView& y, const TensorView& indices,
              const PoolParameters& parameters);

  PoolGeometry geometry_;
  /// The same windows, over a layout in which each element's offset is its index.
  PoolGeometry numbering_;
  /// Offsets in y and in the indices.
  OffsetCalculator<2> index_places_;
  AnyElements x_;
  AnyElements y_;
  std::int64_t* indices_;
  bool rounds_;
};

/// The backward pass's first step, for one window of a maximum.
struct NoteWinners {
  PoolGeometry geometry;
  AnyElements x;
  std::int64_t* winners;

  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    const auto output = geometry.outputs.at(index);
    winners[output[0]] = winner_of(geometry.box<true>(output), x).index;
  }
};

/// Its second step, for one element of dx.
struct GatherDilatedGradient {
  PoolGradient gradient;
  AnyElements dy;
  AnyElements dx;
  const std::int64_t* winners;

  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    using Holder = PoolGradient::Holder<double>;
    const auto input = gradient.inputs.at(index);
    const bool averages = gradient.geometry.mode != PoolMode::max;
    double sum = 0;
    gradient.for_each_holder<0, true>(
        input, Holder{input[1], input[2], 0, 1}, [&](const Holder& holder) {
          if (averages || winners[holder.winner] == holder.index) {
            sum += dy.load<double>(holder.dy) / (averages ? holder.divisor : 1);
          }
        });
    dx.store(input[0], blended_pool_result(sum, gradient.geometry.blend, dx, input[0]));
  }
};

/// Calls `run(count, job)` for each step. A maximum needs a winner for each element of dy.
template <class Run>
void run_general_pool_backward(const Arguments& arguments, std::int64_t* winners, const Run& run) {
  const TensorView& x = arguments.tensors[0];
  const TensorView& dy = arguments.tensors[1];
  const TensorView& dx = arguments.tensors[2];
  const auto gradient =
      PoolGradient::of(x.present ? x : dx, dy, dx, arguments.parameters<PoolParameters>());
  if (gradient.geometry.mode == PoolMode::max) {
    run(dy.count(), NoteWinners{gradient.geometry, AnyElements(x), winners});
  }
  run(dx.count(), GatherDilatedGradient{gradient, AnyElements(dy), AnyElements(dx), winners});
}

}  // namespace cuactor::detail
