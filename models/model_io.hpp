#pragma once

// What goes into a model's run, and what comes out.

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <cuactor/messages/tensor/tensor.hpp>
#include <cuactor/models/ir/host_array.hpp>

namespace cuactor {

/// A host array, or a tensor on the model's device, for the input of that name.
struct ModelInput {
  std::string name{};
  std::variant<HostArray, AnyTensor> value{};
};

/// The shape of the input of that name.
struct InputShape {
  std::string name{};
  Dims shape{};
};

namespace detail {
/// Throws `Exception` if there is no such output.
std::size_t find_output(const std::vector<std::string>& names, std::string_view name);
std::size_t find_output(const std::vector<std::string>& names, std::size_t index);
}  // namespace detail

/// A run's outputs, in the model's order. Asking for one that is not there throws `Exception`.
template <class Value>
class NamedOutputs {
 public:
  NamedOutputs() = default;
  NamedOutputs(std::vector<std::string> names, std::vector<Value> values)
      : names_(std::move(names)), values_(std::move(values)) {}

  [[nodiscard]] std::size_t size() const { return values_.size(); }
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] Value operator[](std::size_t index) const {
    return values_[detail::find_output(names_, index)];
  }
  [[nodiscard]] Value operator[](std::string_view name) const {
    return values_[detail::find_output(names_, name)];
  }
  [[nodiscard]] auto begin() const { return values_.begin(); }
  [[nodiscard]] auto end() const { return values_.end(); }

 private:
  std::vector<std::string> names_;
  std::vector<Value> values_;
};

using ModelOutputs = NamedOutputs<HostArray>;
/// Each is a row-major tensor of its own, which no later run touches.
using DeviceOutputs = NamedOutputs<AnyTensor>;

}  // namespace cuactor
