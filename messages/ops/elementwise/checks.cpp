#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/elementwise/elementwise.hpp>
#include <cuactor/messages/ops/activation_check.hpp>
#include <cuactor/messages/ops/elementwise/checks.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>

namespace cuactor::detail::elementwise {
namespace {

/// Floating dtypes may round it, but not to zero or infinity. The others must hold it exactly.
bool survives_as(DType dtype, const Scalar& number) {
  const Scalar held = held_as(dtype, number);
  if (dtypes::floating.contains(dtype)) {
    return std::isinf(held.real()) == std::isinf(number.real()) &&
           (held.real() == 0) == (number.real() == 0);
  }
  // 2⁶³ saturates to an integer that rounds back to it.
  return held.real() == number.real() &&
         (number.is_integer() ? held.integer() == number.integer() : number.real() < 0x1p63);
}

std::string number_text(const Scalar& number) {
  // An unsigned number of 64 bits can wrap in `integer()`.
  const bool is_exact = number.is_integer() && (number.integer() < 0) == (number.real() < 0);
  return is_exact ? fmt::to_string(number.integer()) : fmt::to_string(number.real());
}

Error wrong_result_shape(std::span<const Dims* const> inputs, const Dims& y, const Dims& wanted) {
  if (inputs.size() == 1) {
    return invalid("y has shape {}, but x has {}", y, wanted);
  }
  std::string shapes;
  for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
    shapes += slot == 0 ? "" : slot + 1 < inputs.size() ? ", " : " and ";
    shapes += inputs[slot] != nullptr ? to_string(*inputs[slot]) : "a number";
  }
  return invalid("y has shape {}, but {} broadcast to {}", y, shapes, wanted);
}

}  // namespace

Result<const RowInfo*> checked_row(const Op& op) {
  if (const RowInfo* row = find_row(op)) {
    return row;
  }
  return op.code == 0 ? invalid("op is not set")
                      : invalid("op is {}, which is no {}Op", op.code, request_name(op.signature));
}

Result<void> check_runs_in(const RowInfo& row, const char* name, DType dtype) {
  if (!row.dtypes.contains(dtype)) {
    return invalid("{} holds {}, but must hold {}", name, to_string(dtype), row.dtypes.names());
  }
  return {};
}

Result<void> check_number(const Parameters& parameters, std::size_t slot, DType dtype) {
  const Signature signature = parameters.op.signature;
  const DType held = number_dtype(signature, dtype);
  if (!survives_as(held, parameters.numbers[slot])) {
    return invalid("{} is {}, which {} cannot hold", input_name(signature, slot),
                   number_text(parameters.numbers[slot]), to_string(held));
  }
  return {};
}

Result<Dims> broadcast_inputs(Signature signature, std::span<const Dims* const> shapes) {
  const auto first = std::ranges::find_if(shapes, [](const Dims* one) { return one != nullptr; });
  if (first == shapes.end()) {
    return invalid("a and b are both numbers, but one must be a tensor");
  }
  Result<Dims> all = **first;
  for (std::size_t slot = 1; slot < shapes.size(); ++slot) {
    if (shapes[slot] == nullptr || *shapes[slot] == *all) {
      continue;
    }
    // In pairs first, so that an error names the two that clash.
    for (std::size_t earlier = 0; earlier < slot; ++earlier) {
      if (shapes[earlier] != nullptr) {
        CUACTOR_TRY(broadcast_shapes(input_name(signature, earlier), *shapes[earlier],
                                     input_name(signature, slot), *shapes[slot]));
      }
    }
    all = broadcast_shapes("", *all, "", *shapes[slot]);
  }
  return all;
}

Result<void> check_request(const Arguments& arguments) {
  const Op op = arguments.parameters<Op>();
  const Result<const RowInfo*> row = checked_row(op);
  CUACTOR_TRY(row);
  const std::vector<TensorView>& tensors = arguments.tensors;
  const std::size_t arity = arity_of(op.signature);

  std::array<const Dims*, most_inputs> shapes{};
  for (std::size_t slot = 0; slot < arity; ++slot) {
    shapes[slot] = tensors[slot].present ? &tensors[slot].shape : nullptr;
  }
  const Result<Dims> wanted = broadcast_inputs(op.signature, std::span(shapes).first(arity));
  CUACTOR_TRY(wanted);

  const std::size_t typical = typical_tensor(op.signature, tensors);
  const DType dtype = tensors[typical].dtype;
  CUACTOR_TRY(
      check_runs_in(**row, typical < arity ? input_name(op.signature, typical) : "y", dtype));
  for (std::size_t slot = 0; slot < arity; ++slot) {
    if (!tensors[slot].present) {
      CUACTOR_TRY(check_number(parameters_of(arguments), slot, dtype));
    }
  }
  if (op.signature == Signature::gated) {
    CUACTOR_TRY(check_activation(parameters_of(arguments).activation));
  }
  if (tensors.back().shape != *wanted) {
    return wrong_result_shape(std::span(shapes).first(arity), tensors.back().shape, *wanted);
  }
  return {};
}

}  // namespace cuactor::detail::elementwise
