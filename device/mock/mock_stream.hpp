#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <cuactor/device/context.hpp>

namespace cuactor::detail {

/// As a byte, NaN in every floating type, so that reading unwritten or freed memory shows.
inline constexpr int garbage = 0xFF;

/// The mock's sticky error: once it is raised, no stream of the device runs anything more.
class MockFault {
 public:
  void raise(const std::string& reason);
  [[nodiscard]] bool raised() const { return raised_.load(std::memory_order_acquire); }
  [[nodiscard]] Result<void> status() const;

 private:
  std::once_flag first_;
  std::string reason_;
  std::atomic<bool> raised_{false};
};

std::unique_ptr<DeviceEvent> make_mock_event(std::shared_ptr<MockFault> fault);

/// A hollow mock's device addresses start here, above any of the host's.
inline constexpr std::uintptr_t first_hollow_address = std::uintptr_t{1} << 62U;

/// A stream whose work runs later, on a thread of its own.
class MockStream final : public DeviceStream {
 public:
  using Kernels = std::vector<std::function<void()>>;

  /// One that is `hollow` runs no kernel, and touches no device memory.
  explicit MockStream(std::shared_ptr<MockFault> fault, bool hollow = false);
  /// A stream that runs nothing, and appends its kernels to `captured` instead.
  MockStream(std::shared_ptr<MockFault> fault, Kernels& captured)
      : fault_(std::move(fault)), captured_(&captured) {}
  /// Finishes what was enqueued.
  ~MockStream() override;

  /// Enqueues the mock's form of a kernel. One that throws raises the fault.
  Result<void> enqueue(std::function<void()> kernel);
  [[nodiscard]] const std::shared_ptr<MockFault>& fault() const { return fault_; }
  [[nodiscard]] bool has_zeroed() const { return has_zeroed_; }

  [[nodiscard]] Backend backend() const override { return Backend::mock; }
  Result<void> record(DeviceEvent& event) override;
  Result<void> wait(DeviceEvent& event) override;
  Result<void> copy(void* to, const void* from, std::size_t bytes) override;
  Result<void> zero(void* to, std::size_t bytes) override;
  Result<void> launch(DeviceGraph& graph) override;
  Result<void> synchronize() override;

 private:
  struct Work {
    std::function<void()> run;
    /// Events are passed even after a fault, so that nothing waits for ever.
    bool after_fault = false;
  };

  Result<void> enqueue_always(std::function<void()> work);
  void push(Work work);
  void run();

  std::shared_ptr<MockFault> fault_;
  Kernels* captured_ = nullptr;
  bool hollow_ = false;
  bool has_zeroed_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Work> queue_;
  bool closing_ = false;
  std::thread thread_;
};

/// For a kernel's mock version, which only ever gets mock streams.
inline MockStream& as_mock(DeviceStream& stream) {
  return static_cast<MockStream&>(stream);
}

}  // namespace cuactor::detail
