#pragma once

#include <cstddef>
#include <span>

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/elementwise/row.hpp>

namespace cuactor::detail {

/// Tensors: the inputs of the operation's signature, and then y. An input that is left out is a
/// number. Parameters: `elementwise::Parameters`, or only its `op`.
extern const Kernel elementwise_kernel;

namespace elementwise {

/// Null for an operation that the table lacks.
const RowInfo* find_row(const Op& op);
/// Throws `std::logic_error` for such an operation, which a request's checks should have refused.
const RowInfo& known_row(const Op& op);

Parameters parameters_of(const Arguments& arguments);

/// Which of the tensors has the dtype that the operation runs in.
std::size_t typical_tensor(Signature signature, std::span<const TensorView> tensors);

/// The dtype that a number is converted to in an operation that runs in `dtype`. Arithmetic on
/// 16-bit floats keeps it in f32, as PyTorch does.
DType number_dtype(Signature signature, DType dtype);
/// The number as that dtype holds it.
Scalar held_as(DType dtype, const Scalar& number);

void compute_on_host(const Arguments& arguments);
Result<void> launch_on_cuda(DeviceStream& stream, const Arguments& arguments);

}  // namespace elementwise
}  // namespace cuactor::detail
