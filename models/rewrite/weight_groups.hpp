#pragma once

// Products that share an input are faster as one product with joined weights. But a joined copy
// would double the memory that those weights take. So they are loaded side by side into one buffer,
// and joining them gives a view.

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include <cuactor/models/ir/graph.hpp>

namespace cuactor::detail::ir {

/// Only a product whose columns are a multiple of this is joined, so that all parts of the weights
/// and of the result stay aligned to 16 bytes, as tensor cores need.
inline constexpr std::int64_t joined_columns_multiple = 8;

/// Matrices that are loaded as if concatenated along an axis.
struct WeightGroup {
  std::vector<ValueId> initializers{};
  std::size_t axis = 0;
};

class WeightGroups {
 public:
  struct Place {
    std::size_t group = 0;
    std::size_t index = 0;

    auto operator<=>(const Place&) const = default;
  };
  /// Gives the dtype that an initializer has on the device, or nothing if it is not loaded.
  using LoadedDType = std::function<std::optional<DType>(ValueId)>;

  WeightGroups() = default;
  /// Groups the initializers that multiply the same value, as they are or through a `Transpose`.
  /// The file's operators are bound.
  WeightGroups(const ModelFile& file, const LoadedDType& loaded_dtype);

  /// Each has at least two initializers, and no initializer is in two.
  [[nodiscard]] const std::vector<WeightGroup>& all() const { return groups_; }
  [[nodiscard]] std::optional<Place> place_of(ValueId initializer) const;

 private:
  void add_groups_of(const Graph& graph, const ModelFile& file, const LoadedDType& loaded_dtype);
  void add_group(const std::vector<ValueId>& initializers, std::size_t axis);

  std::vector<WeightGroup> groups_;
  std::map<ValueId, Place> places_;
};

}  // namespace cuactor::detail::ir
