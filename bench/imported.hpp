#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include <cuactor/models.hpp>

#include "sample.hpp"
#include "timing.hpp"

namespace cuactor::bench {

/// An exported network in f16, with one batch of its saved inputs on the device.
class ImportedModel {
 public:
  /// Waits until the model has its graph for that batch.
  ImportedModel(const Device& gpu, const std::filesystem::path& folder, std::int64_t batch);

  /// From the start of loading. Reading the inputs and uploading them count too.
  [[nodiscard]] double seconds_to_first_answer() const { return seconds_to_first_answer_; }
  /// The microseconds per run of so many pipelined runs.
  double time(int calls);
  /// Compares the last run's output with PyTorch's, as `check_rows` does.
  [[nodiscard]] double check() const;
  [[nodiscard]] std::vector<ModelStep> profile() const;

 private:
  Device gpu_;
  SavedSample sample_;
  Clock::time_point start_ = Clock::now();
  Model model_;
  std::vector<ModelInput> inputs_;
  AnyTensor output_;
  double seconds_to_first_answer_ = 0;
};

}  // namespace cuactor::bench
