#pragma once

#include <cstdint>
#include <memory>

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/nms/parameters.hpp>

namespace cuactor::detail {

/// Boxes are numbered in 32 bits, with room to spare for the sort.
inline constexpr std::int64_t max_nms_boxes = std::int64_t{1} << 29;

/// Tensors: boxes, scores, selected, count.
extern const Kernel nms_kernel;

Result<std::unique_ptr<Plan>> plan_nms_on_cuda(Context& context, const Arguments& arguments);

}  // namespace cuactor::detail
