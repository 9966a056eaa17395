#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <cuactor/models.hpp>

namespace classify {

/// An F32, F16 or BF16 tensor, which must have this shape and only finite values. Throws
/// `InputError`.
std::vector<float> read_floats(const cuactor::Checkpoint& checkpoint, const std::string& tensor,
                               const cuactor::Dims& shape);

/// Reads a model's weights to the host, and remembers which were read. Throws `InputError`.
class WeightReader {
 public:
  explicit WeightReader(const std::filesystem::path& folder);

  /// The one file, or the index of the shards.
  [[nodiscard]] const std::string& name() const { return checkpoint_.file(); }
  /// As `read_floats`.
  std::vector<float> take(const std::string& tensor, const cuactor::Dims& shape);
  /// Refuses a tensor that was not taken, unless its name holds `spare`. A deeper model's weights
  /// hold all of a shallower one's, and would give nonsense with its config.
  void check_all_taken(std::string_view spare) const;

 private:
  cuactor::Checkpoint checkpoint_;
  std::set<std::string> taken_;
};

}  // namespace classify
