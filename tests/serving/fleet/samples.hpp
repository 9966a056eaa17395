#pragma once

#include <vector>

#include "load_options.hpp"

namespace cuactor::test::fleet {

/// Random inputs, and the outputs that they must get.
struct Sample {
  std::vector<ModelInput> inputs{};
  std::vector<HostArray> expected{};

  [[nodiscard]] bool matches(const ModelOutputs& outputs, double tolerance) const;
};

/// They differ, so that an answer that was meant for another caller shows. Throws on a failure.
std::vector<Sample> make_samples(const RemoteModel& model, const LoadOptions& options);

}  // namespace cuactor::test::fleet
