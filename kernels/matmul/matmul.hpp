#pragma once

#include <memory>

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/matmul/parameters.hpp>

namespace cuactor::detail {

/// Tensors: a, b, y, bias. y has the dtype of a and b, or f32 if theirs is f16 or bf16.
extern const Kernel matmul_kernel;

struct Product;

Result<std::unique_ptr<Plan>> build_matmul_on_cuda(Context& context, const Arguments& arguments);

/// Enqueues our own kernel, which takes any sizes and strides.
Result<void> multiply_on_cuda(DeviceStream& stream, const Product& product);

}  // namespace cuactor::detail
