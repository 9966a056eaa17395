#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <cuactor/models/ir/graph.hpp>
#include <cuactor/models/ir/host_array.hpp>

namespace cuactor::detail::ir {

/// Constants of up to this many elements are computed on the host, and larger ones on the device.
inline constexpr std::int64_t most_known_elements = 1024;

/// Each cached shape may keep constants of its own on the device. So work is moved out of the runs
/// only if the constant that takes its place has at most this many elements.
inline constexpr std::int64_t most_elements_per_shape = std::int64_t{1} << 18;

inline constexpr std::size_t no_step = SIZE_MAX;

/// What is certain of a tensor between two nodes, once the inputs' shapes are given.
struct Value {
  DType dtype = DType::f32;
  Dims shape{};
  /// Whether it is the same in all runs with these shapes: a weight, or computed from weights and
  /// shapes alone.
  bool is_constant = false;
  /// The elements of a constant that the host has.
  std::optional<HostArray> known{};
  /// Constants with the same fingerprint are equal, so all shapes can share one tensor for them.
  std::uint64_t fingerprint = 0;

  /// The step of its segment that computes it. None for an input, an initializer or a known value.
  std::size_t producer = no_step;
  /// Its number in the file, if it is an initializer.
  ValueId initializer = no_value;
  /// How many constant steps in a row lead to it.
  int depth = 0;
};

Value known_value(HostArray values);
/// It reads a small one, and leaves a large one in its file.
Result<Value> initializer_value(ValueId id, const StoredTensor& stored);

/// Mixes what identifies a constant into a hash.
class Fingerprint {
 public:
  Fingerprint& add(std::uint64_t number);
  Fingerprint& add(std::string_view bytes);
  /// The operator and its attributes, but not its inputs.
  Fingerprint& add(const Node& node);
  [[nodiscard]] std::uint64_t value() const { return hash_; }

 private:
  std::uint64_t hash_ = 0;
};

}  // namespace cuactor::detail::ir
