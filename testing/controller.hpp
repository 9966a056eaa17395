#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/actors/runtime.hpp>
#include <cuactor/testing/options.hpp>
#include <cuactor/testing/reports.hpp>

namespace cuactor::detail {
class ControllerState;
}

namespace cuactor::testing {

/// Some streams, also ones that are yet to be made. By default, all.
class Scope {
 public:
  Scope() = default;
  /// All of the device's, or the one with that `Stream::id`.
  Scope(const Device& device, std::optional<std::size_t> stream = {})
      : device_(device), stream_(stream) {}
  Scope(const Stream& stream);
  /// The stream of the client with this name, on any device.
  static Scope client(std::string name);

 private:
  friend detail::ControllerState;

  std::optional<Device> device_;
  std::optional<std::size_t> stream_;
  std::optional<std::string> client_;
};

/// Chooses one of the requests that are yet to be sent.
struct Target {
  /// Empty for any name.
  std::string request{};
  Scope on{};
  /// Which of those that match, from 1.
  std::size_t nth = 1;
};

/// Steers and observes a runtime in a unit test. Every device that the runtime opens from then on
/// is a mock, whichever backend is asked for. Thread-safe. Misuse throws `Exception`: a bad option,
/// or a scope with a device of another runtime, such as a CUDA device.
class Controller {
 public:
  /// The runtime must have no device yet, and no earlier controller.
  explicit Controller(Runtime& runtime, const ControllerOptions& options = {});
  Controller(const Controller&) = delete;
  Controller& operator=(const Controller&) = delete;
  /// Ends holds, slow plans and shuffling, and drops the faults that have not happened.
  ~Controller();

  /// All that the runtime has opened, in that order.
  [[nodiscard]] std::vector<Device> devices() const;

  /// Requests that are sent to these streams from now on start, as far as the launch window goes,
  /// but do not run. A hold ends by itself when its device fails, restarts or shuts down.
  void hold(const Scope& streams = {});
  void release(const Scope& streams = {});
  /// Runs one held request of these streams, the earliest sent that can run, and gives it once it
  /// has settled. Fails with `invalid_argument`, and the reason, if there is none.
  Result<RequestRecord> step(const Scope& streams = {});
  /// Waits until all work has finished that no hold or slow plan keeps back, continuations too.
  void settle();

  /// It happens once, when the request would have been launched.
  void inject(Fault fault, const Target& target = {});
  /// Ends the slow plans of the requests that have been sent.
  void finish_plans();

  /// The requests that have settled, in the order in which they ran. One that is refused as it is
  /// sent is not among them.
  [[nodiscard]] std::vector<RequestRecord> requests() const;
  /// Those that have not settled, in the order of sending.
  [[nodiscard]] std::vector<RequestRecord> pending() const;
  /// These two call `settle` first. The oldest comes first.
  [[nodiscard]] std::vector<Leak> leaks();
  [[nodiscard]] std::vector<UnwrittenRead> unwritten_reads();
  /// Calls `settle`, and forgets the requests, buffers and reads so far, such as those of a set-up.
  void clear();

 private:
  std::shared_ptr<detail::ControllerState> state_;
};

}  // namespace cuactor::testing
