#pragma once

// Requests that exist to test the runtime, on both backends.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include <cuactor/actors/handles/device.hpp>

namespace cuactor::detail {
struct Kernel;
}

namespace cuactor::test {

/// For the suite's worker.
std::vector<const detail::Kernel*> probe_kernels();

/// Long enough for anything that is not blocked, on a busy machine under a sanitizer.
inline constexpr std::chrono::seconds patience{10};
/// Long enough for a small request to finish if nothing holds it back.
inline constexpr std::chrono::milliseconds moment{50};

/// Polls until `condition` holds, and says whether it did within `patience`.
bool eventually(const std::function<bool()>& condition);

/// Holds a stream, on the device, from construction until `open` or destruction. A gate that is
/// left shut opens by itself after a while, and fails the test.
class Gate {
 public:
  /// Returns once the device has reached the gate.
  Gate(const Device& gpu, const Sender& stream);
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate();

  /// Like the constructor, but returns at once, for a gate behind other work.
  struct Queued {};
  Gate(const Device& gpu, const Sender& stream, Queued);

  void open();
  [[nodiscard]] const Future<void>& passed() const { return passed_; }

 private:
  HostBuffer<std::int32_t> flags_;
  Future<void> passed_;
};

/// destination = destination * 3 + source, element by element and modulo 2^32, so that any change
/// in the order of such requests changes the result. Both are contiguous.
Future<void> mix(const Sender& stream, Tensor<std::uint32_t> source,
                 Tensor<std::uint32_t> destination);

/// Adds 1 to each element, in a launch of `threads` threads per block.
Future<void> add_one(const Sender& stream, Tensor<float> tensor, std::int64_t threads = 256);

/// A kernel that stores through a null pointer. On a GPU, that ends all CUDA work in the process.
Future<void> fault(const Sender& stream);

/// A request whose launch throws.
Future<void> throw_at_launch(const Sender& stream, Tensor<float> output);

struct PlanFlags {
  std::atomic<bool> hold{false};
  std::atomic<bool> fail{false};
  std::atomic<int> started{0};
  std::atomic<int> plans_alive{0};
};

/// What `planned` requests do when their plan is built. It lies in a file that a worker can map.
struct PlanBuilds {
  PlanBuilds();
  PlanBuilds(const PlanBuilds&) = delete;
  PlanBuilds& operator=(const PlanBuilds&) = delete;
  ~PlanBuilds();

  int file;
  std::shared_ptr<PlanFlags> flags;
  std::atomic<bool>& hold = flags->hold;
  std::atomic<bool>& fail = flags->fail;
  std::atomic<int>& started = flags->started;
  std::atomic<int>& plans_alive = flags->plans_alive;
};

/// Like `add_one`, through a plan that has a workspace. `variant` is a parameter of the plan.
Future<void> planned(const Sender& stream, Tensor<float> tensor, PlanBuilds& builds,
                     std::int64_t variant = 0, const SendOptions& options = {});

}  // namespace cuactor::test
