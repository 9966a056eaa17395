#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/elementwise/elementwise.hpp>
#include <cuactor/kernels/elementwise/rows.hpp>

namespace cuactor::detail {

const Kernel elementwise_kernel{.mock = {.launch = launch_on_host<elementwise::compute_on_host>},
                                .cuda = {.launch = CUACTOR_IF_CUDA(elementwise::launch_on_cuda)},
                                .name = "elementwise"};

namespace elementwise {

const RowInfo* find_row(const Op& op) {
  static constexpr auto by_key = [] {
    std::array<const RowInfo*, key_count> all{};
    for (const RowInfo& row : rows) {
      all[static_cast<std::size_t>(key_of(row.op))] = &row;
    }
    return all;
  }();
  return by_key.at(static_cast<std::size_t>(key_of(op)));
}

const RowInfo& known_row(const Op& op) {
  const RowInfo* row = find_row(op);
  if (row == nullptr) {
    throw std::logic_error("the table of elementwise operations has no such row");
  }
  return *row;
}

Parameters parameters_of(const Arguments& arguments) {
  Parameters parameters;
  std::memcpy(static_cast<void*>(&parameters), arguments.parameter_bytes.data(),
              std::min(arguments.parameter_bytes.size(), sizeof parameters));
  return parameters;
}

std::size_t typical_tensor(Signature signature, std::span<const TensorView> tensors) {
  std::size_t index = signature == Signature::where ? 1 : 0;
  while (index + 1 < tensors.size() && !tensors[index].present) {
    ++index;
  }
  return index;
}

DType number_dtype(Signature signature, DType dtype) {
  const bool is_narrow = dtype == DType::f16 || dtype == DType::bf16;
  return signature == Signature::binary && is_narrow ? DType::f32 : dtype;
}

Scalar held_as(DType dtype, const Scalar& number) {
  return visit_element(dtype, [&]<class T>() {
    return Scalar(Floating<T> ? convert<T>(number.real()) : convert_scalar<T>(number));
  });
}

}  // namespace elementwise
}  // namespace cuactor::detail
