#pragma once

#include <atomic>
#include <optional>

#include <cuactor/actors/state/callbacks.hpp>
#include <cuactor/actors/state/generation.hpp>
#include <cuactor/messages/transfer/kept_tensors.hpp>

namespace cuactor::detail {

class DeviceRecord;

/// What a new generation does before it serves: it allocates the kept tensors, and calls the
/// application's hooks. Thread-safe.
class Recovery {
 public:
  /// Each gets the stream whose requests are not held.
  using Hooks = Callbacks<std::shared_ptr<SubmitQueue>>;

  explicit Recovery(DeviceRecord& device) : device_(&device) {}

  KeptTensors& kept() { return kept_; }
  Hooks& hooks() { return hooks_; }

  /// For a generation that has its context. It returns at once.
  void start(GenerationLease generation);
  /// Whether what this thread sends to `stream` is the restart's own, and so is not held.
  [[nodiscard]] bool lets_pass(SubmitQueue& stream) const;
  /// Whether it is the stream that the hooks are given.
  [[nodiscard]] bool owns(const SubmitQueue& stream) const { return &stream == stream_; }
  /// Whether this thread is inside a hook.
  [[nodiscard]] bool is_in_hook() const;

 private:
  /// Gives the first error, of a kept tensor's upload or of a hook.
  std::optional<Error> run(Generation& generation, const std::shared_ptr<SubmitQueue>& stream);

  DeviceRecord* device_;
  KeptTensors kept_;
  Hooks hooks_;
  /// The hooks' stream, while they run.
  std::atomic<const SubmitQueue*> stream_{nullptr};
};

}  // namespace cuactor::detail
