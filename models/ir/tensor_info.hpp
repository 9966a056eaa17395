#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <cuactor/base/dtype.hpp>

namespace cuactor {

/// One axis of a model's input or output.
struct Axis {
  /// Nothing if it can vary.
  std::optional<std::int64_t> size{};
  /// What the file calls an axis that varies, such as "batch". It may be empty.
  std::string name{};

  bool operator==(const Axis&) const = default;
};

/// An input or output, as a model's file declares it.
struct TensorInfo {
  std::string name{};
  DType dtype = DType::f32;
  /// Nothing if the file does not even give the number of axes.
  std::optional<std::vector<Axis>> axes{};

  bool operator==(const TensorInfo&) const = default;
};

/// As in "input_ids: i64 [batch, 128]". An axis without size or name is "?".
std::string to_string(const TensorInfo& info);

}  // namespace cuactor
