#pragma once

// The GPU's kernel for any operation, dtype and layout. It takes one element at a time.

#include <array>
#include <cstddef>
#include <cstdint>

#include <cuactor/kernels/common/any_element.hpp>
#include <cuactor/kernels/elementwise/problem.hpp>

namespace cuactor::detail::elementwise {

/// The low bits of an integer, as `dtype` reads them.
CUACTOR_HOST_DEVICE inline std::int64_t wrapped_to(DType dtype, std::int64_t value) {
  switch (dtype) {
    case DType::i8:
      return static_cast<std::int8_t>(value);
    case DType::u8:
      return static_cast<std::uint8_t>(value);
    case DType::i32:
      return static_cast<std::int32_t>(value);
    case DType::u32:
      return static_cast<std::uint32_t>(value);
    default:
      return value;
  }
}

/// Reads and writes a problem's operands as `Value`, which is what it is computed in.
template <class Value>
class AnyOperands {
 public:
  explicit AnyOperands(const Problem& problem) : y_(*problem.y), y_dtype_(problem.y->dtype) {
    for (std::size_t slot = 0; slot < most_inputs; ++slot) {
      const TensorView* tensor = problem.inputs[slot];
      inputs_[slot] = {tensor != nullptr ? AnyElements(*tensor) : AnyElements(),
                       convert_scalar<Value>(problem.numbers[slot]), tensor == nullptr};
    }
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE Value load(std::size_t slot, std::int64_t offset) const {
    const Input& input = inputs_[slot];
    return input.is_number ? input.number : input.elements.template load<Value>(offset);
  }

  CUACTOR_HOST_DEVICE void store(std::int64_t offset, Value value) const {
    if constexpr (std::is_integral_v<Value>) {
      value = wrapped_to(y_dtype_, value);
    }
    y_.store(offset, value);
  }

 private:
  struct Input {
    AnyElements elements;
    Value number;
    bool is_number;
  };

  std::array<Input, most_inputs> inputs_{};
  AnyElements y_;
  DType y_dtype_;
};

template <class Value>
class GeneralJob {
 public:
  /// Index 0 is element number `first`, in the order of y's memory.
  GeneralJob(const Problem& problem, std::int64_t first)
      : offsets_(problem.offsets()), operands_(problem), formula_(problem.formula), first_(first) {}

  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    const auto at = offsets_.at(first_ + index);
    Value inputs[most_inputs][1];
    static_for<most_inputs>(
        [&](int slot) { inputs[slot][0] = operands_.load(slot, at[slot + 1]); });
    Value result[1]{};
    formula_.apply_unrolled<AllRows>(inputs, result);
    operands_.store(at[0], result[0]);
  }

 private:
  OffsetCalculator<most_inputs + 1> offsets_;
  AnyOperands<Value> operands_;
  Formula formula_;
  std::int64_t first_;
};

}  // namespace cuactor::detail::elementwise
