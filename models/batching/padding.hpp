#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <cuactor/models/batching.hpp>
#include <cuactor/models/ir/graph.hpp>
#include <cuactor/models/ir/host_array.hpp>

namespace cuactor::detail::ir {

/// One for each of a model's inputs, or of its outputs.
using Shapes = std::vector<Dims>;

/// An axis of one of those.
struct AxisPlace {
  std::size_t tensor = 0;
  std::size_t axis = 0;
};

struct PaddedAxis {
  std::string name{};
  /// Ascending. Empty for the powers of two.
  std::vector<std::int64_t> lengths{};
  /// Where the inputs have it. There is at least one.
  std::vector<AxisPlace> places{};

  /// What that length is padded to.
  [[nodiscard]] std::int64_t bucket_for(std::int64_t length) const;
  /// Nothing if the inputs disagree.
  [[nodiscard]] std::optional<std::int64_t> length_in(const Shapes& inputs) const;
  void set_length(Shapes& inputs, std::int64_t length) const;
};

/// `BatchingOptions::padding`, applied to a file's inputs.
struct InputPadding {
  /// Throws `Exception` for a bad option.
  InputPadding(const ModelFile& file, const BatchingOptions& options);

  std::vector<PaddedAxis> axes;
  /// For each input, the one element that it is padded with.
  std::vector<HostArray> values;
};

/// How a padded run's outputs are cut back. Exporters often give the axes of outputs other names or
/// none, so a probe finds this out.
struct OutputCuts {
  /// For each padded axis, the outputs' axes that are as long as it.
  std::vector<std::vector<AxisPlace>> places{};
  /// If no other axis of the inputs varies: the outputs' shapes in the probe. An axis that is not
  /// cut must always have its size from there.
  std::optional<Shapes> probed{};
};

}  // namespace cuactor::detail::ir
