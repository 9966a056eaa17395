#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <cuactor/actors/config/health.hpp>
#include <cuactor/actors/config/statistics.hpp>
#include <cuactor/actors/handles/stream.hpp>
#include <cuactor/device/properties.hpp>
#include <cuactor/messages/custom/embedded.hpp>
#include <cuactor/messages/custom/module.hpp>
#include <cuactor/messages/sender.hpp>

namespace cuactor {

namespace detail {
class DeviceRecord;
}

/// A handle to an open device, from `Runtime::open`. Requests sent to it go to the calling thread's
/// current stream, or else to the default stream. It is thread-safe, cheap to copy, and may outlive
/// its runtime: requests then get `shut_down`.
class Device : public Sender {
 public:
  [[nodiscard]] const DeviceProperties& properties() const;
  /// Success while the device takes requests, also during a restart, and otherwise `device_lost` or
  /// `shut_down`.
  [[nodiscard]] Result<void> status() const;
  [[nodiscard]] DeviceStatistics statistics() const;

  /// It never waits for the device or for room.
  [[nodiscard]] Health health() const;
  /// Calls `watcher` with the health as it is now, and after each change, in order, on a
  /// continuation thread. What it throws is ignored.
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  Subscription watch_health(std::function<void(const Health&)> watcher) const;

  /// Makes the tensor's buffer, with all its views, outlast restarts. Each allocates it again, and
  /// marks it until it is rewritten. Fails with `stale_handle` if it is too late for that.
  template <ElementOrAny T>
  Result<void> keep(const Tensor<T>& tensor) const {  // NOLINT(modernize-use-nodiscard)
    return keep(detail::Tensors::ref(tensor));
  }
  /// Calls `hook` in each restart, after earlier hooks, to reload kept tensors. Other requests are
  /// held until it returns, and then follow its own. Its own are those sent to the stream that it
  /// is given, and those that it or its continuations send. Its error, or what it throws, goes to
  /// `Health::hook_error`.
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  Subscription on_restart(std::function<Result<void>(const Stream&)> hook) const;

  [[nodiscard]] Stream default_stream() const;
  /// The next stream of the device's pool. Others get the same one when the turn comes round.
  [[nodiscard]] Stream stream() const;
  /// A stream that nobody else gets while a handle to it exists.
  [[nodiscard]] Stream dedicated_stream(Priority priority = Priority::normal) const;
  /// Fails with `invalid_argument` for a bad option, or a name that is empty or in use.
  [[nodiscard]] Result<Client> client(const ClientOptions& options) const;

  /// The calling thread's current stream of this device, if it has one. A continuation or coroutine
  /// has the current streams of the code that started it, whichever thread runs it.
  [[nodiscard]] std::optional<Stream> current_stream() const;
  [[nodiscard]] Stream current_or_default_stream() const;
  /// Fails for a stream of another device. A `StreamGuard` is the safer way.
  Result<void> set_current_stream(const Stream& stream) const;  // NOLINT(modernize-use-nodiscard)
  void clear_current_stream() const;

  /// Settles once the device has finished everything sent to any of its streams so far.
  [[nodiscard]] Future<void> synchronize() const;

  /// Pinned host memory for `count` elements, with arbitrary contents, from the device's pool.
  /// Fails with `out_of_memory` past `DeviceOptions::pinned_limit`.
  template <Element T>
  [[nodiscard]] Result<HostBuffer<T>> pinned(std::size_t count) const {
    Result<detail::Pinned> memory = take_pinned(count, sizeof(T));
    if (!memory) {
      return memory.error();
    }
    return HostBuffer<T>(std::move(memory).value());
  }

  /// Compiles CUDA C++ for this device and loads it, in the background. A source that was compiled
  /// lately gives the same module again. Fails with `compile_error` and the compiler's log.
  [[nodiscard]] Future<Module> compile(KernelSource source) const;
  /// Loads the artifact that `embedded.choose` gives for this device, in the background.
  [[nodiscard]] Future<Module> load(const EmbeddedKernels& embedded, std::string_view module) const;
  /// Loads all of the modules, and gives them by name, or the first error.
  [[nodiscard]] Future<std::map<std::string, Module>> load(const EmbeddedKernels& embedded) const;

  /// Gives the memory that the pools have cached back to the system.
  Future<void> trim() const;  // NOLINT(modernize-use-nodiscard): the future can be ignored

 private:
  friend detail::Handles;
  explicit Device(std::shared_ptr<detail::SubmitQueue> queue)
      : Sender(std::move(queue), Target::current_stream) {}

  [[nodiscard]] detail::DeviceRecord& device_record() const;
  [[nodiscard]] Result<void> keep(const detail::TensorRef& tensor) const;
  [[nodiscard]] Result<detail::Pinned> take_pinned(std::size_t count,
                                                   std::size_t element_bytes) const;
};

}  // namespace cuactor
