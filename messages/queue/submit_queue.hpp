#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include <cuactor/base/async/future_state.hpp>
#include <cuactor/device/properties.hpp>

namespace cuactor::detail {

class Box;
class Budget;
class Context;
class KeptTensors;
class Recording;

/// One generation's context, on a thread that is bound to it.
struct BoundContext {
  std::shared_ptr<Context> context;
  std::uint64_t generation = 0;
};

/// What the streams of a device share. Thread-safe.
class DeviceServices {
 public:
  virtual ~DeviceServices() = default;

  [[nodiscard]] virtual const DeviceProperties& properties() const = 0;
  [[nodiscard]] virtual bool is_isolated() const = 0;
  /// It starts at 1, and moves on at the failure that leads to a restart.
  [[nodiscard]] virtual std::uint64_t generation() const = 0;
  /// The latest that was opened. During a restart, that is the failed one.
  [[nodiscard]] virtual std::shared_ptr<Context> context() const = 0;
  virtual KeptTensors& kept() = 0;
  /// Calls `work` on a background thread, after the restart if there is one. Shutdown waits for it,
  /// and for its destruction. If the device has closed, it is called here and now with the reason.
  virtual void offload(std::function<void(const Result<BoundContext>&)> work) = 0;
  /// For such work that got `device_lost`, before it tells anyone.
  virtual void report_loss(std::uint64_t generation, const Error& cause) = 0;

  /// Whether a module or graph of that generation is stale. An isolated device rebuilds them.
  [[nodiscard]] bool has_outlived(std::uint64_t made_in) const {
    return !is_isolated() && made_in < generation();
  }
};

/// A stream, as those who send to it see it. Thread-safe.
class SubmitQueue {
 public:
  explicit SubmitQueue(DeviceServices& services) : services_(&services) {}
  virtual ~SubmitQueue() = default;

  /// Takes a checked request and gives it its place in the order. Its future will settle. If the
  /// queue is full it waits for room, or refuses the request on a thread that must not wait.
  virtual void enqueue(std::unique_ptr<Box> box) = 0;
  /// The same if there is room. Otherwise it leaves `box` as it is.
  virtual Result<void> offer(std::unique_ptr<Box>& box) = 0;
  /// Waits for room without taking any, unless this thread must not wait.
  virtual void await_room() {}
  /// Makes the stream's actor look at everything again.
  virtual void wake() {}
  /// Whether a request that is refused marks what it was to write.
  [[nodiscard]] virtual bool marks_refusals() const { return true; }
  [[nodiscard]] virtual std::shared_ptr<Strand> strand() const = 0;
  /// Null unless the stream is a client's.
  [[nodiscard]] virtual std::shared_ptr<Budget> budget() const = 0;
  /// The device's default stream, which also serves as the device's identity.
  virtual SubmitQueue& home() = 0;
  /// A pointer to this that keeps the device's records alive, but no actor.
  virtual std::shared_ptr<SubmitQueue> share() = 0;
  /// Set if requests go into a graph instead of running.
  virtual Recording* recording() { return nullptr; }
  /// Gives the request a listener, if the device's requests are observed.
  virtual void observe(Box& /*box*/) {}
  /// For the stream's actor: whether a replay found its graph ready, or has to capture it.
  virtual void count_graph_lookup(bool /*is_hit*/) {}

  [[nodiscard]] DeviceServices& services() const { return *services_; }

 private:
  DeviceServices* services_;
};

/// Takes requests in a stream's place, and marks nothing.
class QueueProxy : public SubmitQueue {
 public:
  explicit QueueProxy(SubmitQueue& stream)
      : SubmitQueue(stream.services()), stream_(stream.share()) {}

  Result<void> offer(std::unique_ptr<Box>& box) final;
  [[nodiscard]] bool marks_refusals() const override { return false; }
  [[nodiscard]] std::shared_ptr<Strand> strand() const final { return stream_->strand(); }
  [[nodiscard]] std::shared_ptr<Budget> budget() const final { return stream_->budget(); }
  SubmitQueue& home() final { return stream_->home(); }
  /// The real stream.
  std::shared_ptr<SubmitQueue> share() final { return stream_; }

 private:
  std::shared_ptr<SubmitQueue> stream_;
};

/// A request's place in its stream. Sequence numbers start at 1.
struct Position {
  SubmitQueue* stream = nullptr;
  std::uint64_t sequence = 0;
};

}  // namespace cuactor::detail
