#pragma once

#include <vector>

#include <cuactor/cuactor.hpp>
#include <cuactor/models.hpp>

namespace generate {

/// Loads several of a checkpoint's tensors into one. `load_weights` brings its own tensors back
/// after a restart of the device, and this does the same with `keep` and a restart hook.
class StackedWeights {
 public:
  StackedWeights(const cuactor::Device& gpu, cuactor::DType dtype) : gpu_(gpu), dtype_(dtype) {}
  StackedWeights(const StackedWeights&) = delete;
  StackedWeights& operator=(const StackedWeights&) = delete;
  ~StackedWeights();

  /// Gives the parts one after the other along their first axis, and waits until they are there.
  /// The tensor outlasts restarts for as long as this object exists.
  [[nodiscard]] cuactor::AnyTensor load(const std::vector<cuactor::StoredTensor>& parts);

 private:
  cuactor::Device gpu_;
  cuactor::DType dtype_;
  std::vector<cuactor::Subscription> hooks_;
};

}  // namespace generate
