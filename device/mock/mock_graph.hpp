#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <cuactor/device/mock/mock_stream.hpp>

namespace cuactor::detail {

/// Captured kernels. Of the steps that are free to run it takes the last, so that a missing
/// dependency shows.
class MockGraph final : public DeviceGraph {
 public:
  static Result<std::shared_ptr<DeviceGraph>> capture(const std::shared_ptr<MockFault>& fault,
                                                      std::span<const CaptureStep> steps);

  /// As on a GPU, a step that zeroes memory cannot be patched.
  [[nodiscard]] bool can_patch(std::size_t step) const override { return can_patch_[step]; }
  Result<void> patch(DeviceStream& stream, std::size_t step,
                     const std::function<Result<void>(DeviceStream&)>& enqueue) override;

  /// Runs it all, and may outlive the graph.
  [[nodiscard]] std::function<void()> as_kernel() const;

 private:
  using Step = std::shared_ptr<const MockStream::Kernels>;

  std::vector<Step> steps_;
  std::vector<bool> can_patch_;
  std::vector<std::size_t> order_;
};

}  // namespace cuactor::detail
