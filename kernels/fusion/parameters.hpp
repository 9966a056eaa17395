#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <cuactor/kernels/convolution/parameters.hpp>
#include <cuactor/kernels/elementwise/parameters.hpp>
#include <cuactor/kernels/norm/parameters.hpp>
#include <cuactor/kernels/reduction/parameters.hpp>

namespace cuactor::detail {

enum class FusionOperation : std::int64_t {
  input,
  output,
  convolution,
  matmul,
  norm,
  elementwise,
  sum,
};

/// A fusion's parameters are an array of these, in which operands come before their users.
struct FusionNode {
  static constexpr std::size_t none = SIZE_MAX;

  FusionOperation operation = FusionOperation::input;
  /// A norm's are x, scale and bias. An elementwise node has none where it has a number.
  std::array<std::size_t, 3> operands{none, none, none};
  Dims shape{};
  /// Which of the request's tensors an input or output is.
  std::size_t tensor = none;
  /// One for an output that is also an input. A plan's build cannot see that from addresses.
  std::int64_t in_place = 0;

  ConvParameters convolution{};
  NormParameters norm{};
  elementwise::Parameters formula{};
  /// One for the product that `scale` adds. Like an `alpha`, its factor may be any number.
  std::int64_t is_scale = 0;
  ReduceParameters sum{};
};

}  // namespace cuactor::detail
