#pragma once

#include <cstdint>

#include <cuactor/kernels/convolution/convolution.hpp>

namespace cuactor::detail {

/// Enqueues the whole convolution, one thread per element of y. It takes any size and layout.
Result<void> convolve_directly(DeviceStream& stream, const Convolution& conv);

/// Likewise dx, at one thread per element, and dw, at one thread group per element.
Result<void> data_gradient_directly(DeviceStream& stream, const Convolution& conv);
Result<void> filter_gradient_directly(DeviceStream& stream, const Convolution& conv);

/// Enqueues y = alpha * activation(sums + bias + residual) + beta * y. `sums` has y's shape, and
/// y's dtype or its accumulator's. With beta 0, it may be y itself.
Result<void> enqueue_epilogue(DeviceStream& stream, const TensorView& sums,
                              const Convolution& conv);

class Lowering;

/// Each enqueues one step of a `Lowering`, the last two for the tile from site `start` on.
Result<void> lower_weights(DeviceStream& stream, const Lowering& lowering, void* weights);
Result<void> lower_inputs(DeviceStream& stream, const Lowering& lowering, void* inputs,
                          std::int64_t start);
Result<void> finish_lowered(DeviceStream& stream, const Lowering& lowering, const void* sums,
                            std::int64_t start);

}  // namespace cuactor::detail
