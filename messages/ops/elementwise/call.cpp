#include <array>
#include <cstddef>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/elementwise/elementwise.hpp>
#include <cuactor/kernels/elementwise/rows.hpp>
#include <cuactor/messages/ops/elementwise/call.hpp>
#include <cuactor/messages/ops/elementwise/checks.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail::elementwise {
namespace {

/// The rows' names as those of requests: "less_equal" becomes "LessEqual".
constexpr auto row_titles = [] {
  std::array<std::array<char, 32>, row_count> titles{};
  for (std::size_t index = 0; index < row_count; ++index) {
    std::size_t length = 0;
    for (const char* next = rows[index].name; *next != '\0'; ++next) {
      const bool starts_word = (length == 0 || next[-1] == '_') && *next >= 'a';
      if (*next != '_') {
        titles[index][length++] = starts_word ? static_cast<char>(*next - 'a' + 'A') : *next;
      }
    }
  }
  return titles;
}();

/// It accepts every dtype here, since `check_request` applies the row's to typed tensors too.
constexpr RequestKind kind_titled(const char* title) {
  return {.name = title,
          .check = check_request,
          .kernel = &elementwise_kernel,
          .linear = true,
          .accepts = dtypes::all};
}

constexpr auto row_kinds = [] {
  std::array<RequestKind, row_count> kinds{};
  for (std::size_t index = 0; index < row_count; ++index) {
    kinds[index] = kind_titled(row_titles[index].data());
  }
  return kinds;
}();

constexpr auto unknown_kinds = [] {
  std::array<RequestKind, signature_count> kinds{};
  for (std::size_t index = 0; index < signature_count; ++index) {
    kinds[index] = kind_titled(request_name(static_cast<Signature>(index)));
  }
  return kinds;
}();

}  // namespace

const RequestKind& request_kind(const Op& op) {
  const RowInfo* row = find_row(op);
  return row != nullptr ? row_kinds[static_cast<std::size_t>(row - rows.data())]
                        : unknown_kinds[static_cast<std::size_t>(op.signature)];
}

Result<Dims> result_shape(const Op& op, std::initializer_list<const TensorRef*> inputs) {
  return output_shape_of(request_kind(op), {}, [&]() -> Result<Dims> {
    std::array<const Dims*, most_inputs> shapes{};
    for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
      if (const TensorRef* input = std::data(inputs)[slot]) {
        CUACTOR_TRY(check_usable(input_name(op.signature, slot), *input));
        shapes[slot] = &input->layout.shape;
      }
    }
    CUACTOR_TRY(checked_row(op));
    return broadcast_inputs(op.signature, std::span(shapes).first(inputs.size()));
  });
}

const TensorRef& largest_input(std::initializer_list<const TensorRef*> inputs) {
  static const TensorRef none;
  const TensorRef* largest = nullptr;
  for (const TensorRef* input : inputs) {
    if (input != nullptr &&
        (largest == nullptr || input->layout.count() > largest->layout.count())) {
      largest = input;
    }
  }
  return largest != nullptr ? *largest : none;
}

}  // namespace cuactor::detail::elementwise
