#pragma once

// What cuDNN may be asked, and in which form. None of it needs a GPU.

#include <cstddef>
#include <optional>

#include <cuactor/base/result.hpp>
#include <cuactor/kernels/attention/problem.hpp>

namespace cuactor::detail::attention {

/// cuDNN wants head sizes and strides in multiples of this.
inline constexpr std::int64_t cudnn_multiple = 8;

constexpr std::int64_t padded(std::int64_t size) {
  return (size + cudnn_multiple - 1) / cudnn_multiple * cudnn_multiple;
}

struct CudnnSettings {
  /// The mask, without the bounds that hide nothing.
  bool bottom_right = false;
  std::optional<int> before{};
  std::optional<int> after{};
  /// Whether cuDNN gets lengths, even if the request has none.
  bool lengths = false;
  /// Whether our kernels must check its results.
  bool repairs = false;
};

/// `unsupported`, with the reason, for a request that is kept from this version of cuDNN.
Result<CudnnSettings> cudnn_settings(const Arguments& arguments, std::size_t version);

/// That of the bias which cuDNN gets: the request's bias and boolean mask broadcast together, with
/// an element for each query and key.
Dims cudnn_bias_shape(const Problem& problem);

/// The layout in which cuDNN can take a tensor of four axes where it lies, if there is one.
std::optional<Layout> direct_layout(const TensorView& tensor);

}  // namespace cuactor::detail::attention
