#pragma once

// A test tagged [device] opens its device through `TestDevice` and runs on both backends. Every
// other test runs once, with the mock half. With `--isolated`, those tagged [in-process] are left
// out, and on the mock those tagged [local-twin], whose host twins no worker has.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <cuactor/actors/runtime.hpp>
#include <cuactor/kernels/common/element.hpp>
#include <cuactor/messages/ops/copy.hpp>

#include "support/catch.hpp"

namespace cuactor::test {

/// The backend that this run of the suite is for.
Backend backend();
void set_backend(Backend backend);
/// Whether this run of the suite opens every `TestDevice` isolated.
bool is_isolated();
void set_isolated(bool isolated);

/// A runtime with one device of the backend under test.
struct TestDevice {
  explicit TestDevice(DeviceOptions options = {}, const RuntimeOptions& runtime_options = {});
  Runtime runtime;
  Device gpu;
};

/// Checks that a result is an error with this code, whose message holds `text`.
void check_error(const Error* error, ErrorCode code, std::string_view text);

template <class T>
void check_error(const Result<T>& result, ErrorCode code, std::string_view text = {}) {
  check_error(result.has_value() ? nullptr : &result.error(), code, text);
}

/// Seeded values, uniform in [-1, 1).
std::vector<double> random_values(std::size_t count, std::uint32_t seed);

/// ‖actual − expected‖ / ‖expected‖. Infinite if the sizes differ or a difference is NaN.
double relative_error(const std::vector<double>& actual, const std::vector<double>& expected);

template <Element To, Element From>
std::vector<To> converted(const std::vector<From>& values) {
  // No push_back: a sanitized build may link an unoptimised copy of it.
  std::vector<To> result(values.size());
  for (std::size_t index = 0; index < values.size(); ++index) {
    result[index] = detail::convert<To>(values[index]);
  }
  return result;
}

/// A new tensor that is `value` throughout.
template <Element T>
Tensor<T> filled(const Sender& sender, const Dims& shape, double value,
                 Format format = Format::row_major) {
  Tensor<T> tensor = sender.uninitialized<T>(shape, format);
  sender.send(Fill<T>{tensor, detail::convert<T>(value)});
  return tensor;
}

/// A tensor's elements. Throws, and so fails the test, if the download fails.
template <Element T>
std::vector<T> read(const Sender& sender, const Tensor<T>& tensor) {
  return sender.download(tensor).get().value();
}

/// Whether the tensor has elements and all of them are `value`.
template <Element T>
bool holds_only(const Sender& sender, const Tensor<T>& tensor, T value) {
  const std::vector<T> values = read(sender, tensor);
  return !values.empty() && values == std::vector<T>(values.size(), value);
}

}  // namespace cuactor::test
