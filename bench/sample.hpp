#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include <cuactor/models.hpp>

namespace cuactor::bench {

/// The inputs that pytorch.py has saved beside an exported model, and PyTorch's output for them.
class SavedSample {
 public:
  explicit SavedSample(const std::filesystem::path& folder);

  [[nodiscard]] HostArray whole(std::string_view name) const;
  /// So many rows of an array, from `first` on.
  [[nodiscard]] HostArray rows(std::string_view name, std::int64_t first, std::int64_t count) const;
  /// Those rows of each of a model's inputs.
  [[nodiscard]] std::vector<ModelInput> inputs(const std::vector<TensorInfo>& wanted,
                                               std::int64_t first, std::int64_t count) const;

 private:
  Checkpoint file_;
};

/// Gives the largest relative L2 error of any row. Throws if that is more than f16 explains.
double check_rows(const HostArray& actual, const HostArray& expected);

}  // namespace cuactor::bench
