#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <cuactor/base/recycling.hpp>
#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/messages/queue/launcher.hpp>
#include <cuactor/messages/queue/submit_queue.hpp>
#include <cuactor/messages/request/request.hpp>
#include <cuactor/messages/request/request_label.hpp>

namespace cuactor {
struct SendOptions;
}

namespace cuactor::detail {

class CancelState;
struct GraphDefinition;

/// What a request is there for, as far as the order and a full queue are concerned.
enum class Purpose : std::uint8_t {
  work,
  allocation,  ///< Its one operand is a new buffer.
  mark,        ///< It marks its one operand for a refusal, and is never refused itself.
  wait,        ///< Never refused, since later requests would run too early.
  point,       ///< The same, and its sender has waited for room already.
};

/// How far one call of `Box::launch` got.
enum class Progress : std::uint8_t {
  launched,  ///< All its work is enqueued.
  skipped,   ///< It has no work for the device.
  advanced,  ///< A part is enqueued. Call again.
  polling,   ///< It waits for the device. Call again soon.
  waiting,   ///< It waits for something that will wake the stream.
};

/// One tensor of a box. Its layout is the tensor of the same index in the box's arguments.
struct Operand {
  Role role;
  /// Null for a tensor that is left out.
  std::shared_ptr<Storage> storage;
  std::shared_ptr<const Error> defect;
  bool read_only = false;

  [[nodiscard]] bool is_written() const { return role.access != Access::read; }
  [[nodiscard]] bool is_read() const { return role.access != Access::write; }
};

/// Learns how a request ends, before its future does.
class CompletionListener {
 public:
  virtual ~CompletionListener() = default;
  /// The request stays in the order, and `ended` follows.
  virtual void withdrawn(const Error& error) = 0;
  virtual void ended(const Result<void>& outcome) = 0;
};

/// A request with its type erased, and the promise of its answer. The actors know only this.
class Box {
 public:
  /// Takes the tensors out of `fields`.
  Box(const char* name, std::span<const Field> fields);
  Box(const Box&) = delete;
  Box& operator=(const Box&) = delete;
  virtual ~Box();

  // NOLINTNEXTLINE(misc-new-delete-overloads): its partner takes the size
  static void* operator new(std::size_t bytes) { return take_block(bytes); }
  static void operator delete(void* block, std::size_t bytes) { recycle_block(block, bytes); }

  [[nodiscard]] const char* name() const { return name_; }
  [[nodiscard]] const Label& label() const { return label_; }
  /// `error`, with the request's label and name before its message.
  [[nodiscard]] Error named(const Error& error) const {
    return about_request(label_, name_, error);
  }
  [[nodiscard]] const std::vector<Operand>& operands() const { return parts_->operands; }
  [[nodiscard]] const Arguments& arguments() const { return parts_->arguments; }

  /// Starts to fetch the box (0), its parts (1), or what those point to (2) into the cache.
  static void prefetch(const Box& box, int depth);

  /// Null unless the request is a call of a `Kernel`.
  [[nodiscard]] virtual const RequestKind* kind() const { return nullptr; }
  /// Whether it calls a kernel, and has no outputs or some with elements.
  [[nodiscard]] bool has_work() const;
  /// Whether it does to its operands' values what their roles say, and not only to their order.
  [[nodiscard]] virtual bool touches_values() const { return kind() == nullptr || has_work(); }
  /// Null unless it replays a graph. Only after a successful `claim`.
  [[nodiscard]] virtual const GraphDefinition* definition() const { return nullptr; }
  /// The request's own checks. See `RequestKind::check`.
  [[nodiscard]] virtual Result<void> check() const { return {}; }
  /// Whether its operands are those of many requests, in their order. Then they may overlap, and a
  /// mark does not matter to one that follows a write there.
  [[nodiscard]] virtual bool is_sequence() const { return false; }
  /// Whether its work takes no more than microseconds, so that it can share a completion event.
  [[nodiscard]] virtual bool is_brief() const = 0;
  /// Whether its sender may launch it and any thread settle it: that runs none of the user's code,
  /// and takes little time once its plan and its memory are at hand. It is asked before `claim`, so
  /// it must read nothing that `withdraw` releases.
  [[nodiscard]] virtual bool suits_guests() const { return false; }

  [[nodiscard]] virtual Purpose purpose() const { return Purpose::work; }
  /// For an upload from host memory: its elements, in row-major order.
  virtual std::optional<const void*> upload_source() { return std::nullopt; }
  /// The host memory that it holds, or is going to.
  [[nodiscard]] virtual std::size_t payload_bytes() const { return 0; }

  /// Null unless the device's requests are observed.
  [[nodiscard]] CompletionListener* listener() const { return listener_.get(); }
  void set_listener(std::unique_ptr<CompletionListener> listener) {
    listener_ = std::move(listener);
  }

  /// Lets the deadline or the stop token withdraw the request, from now on and from any thread.
  void obey(const SendOptions& options, std::shared_ptr<SubmitQueue> stream);
  /// Why it is not to run, if so.
  [[nodiscard]] Result<void> status() const;
  /// The same, before `launch`. After a success it cannot be withdrawn.
  Result<void> claim();
  /// Undoes `claim`, unless a part of its work is enqueued.
  void unclaim();
  /// A `claim` that cannot be undone.
  void commit() { committed_ = claim().has_value(); }
  /// Settles the future of a request that has not started. The box stays in the order.
  void withdraw(const Error& error);

  /// Goes into the graph that `branch` is recording instead of running, and settles.
  virtual void record(SubmitQueue& branch);

  /// Finds each tensor's address, or the failure that it holds in place of data. `launch` does it.
  Result<void> resolve(std::uint64_t generation);
  /// Finds the addresses alone, for tensors that hold no failure.
  void locate();
  /// For a call or an allocation that has its addresses: enqueues its work, and may do so again.
  /// `plan` is null unless its kernel needs one.
  virtual Result<void> enqueue_work(DeviceStream& /*stream*/, Plan* /*plan*/, void* /*workspace*/) {
    return {};
  }
  /// Enqueues the work, or as much as it can without waiting, unless an input is marked as failed.
  /// Only after every request that it depends on was launched.
  Result<Progress> launch(Launcher& launcher);
  /// Marks the regions that the request was to write if it failed, and clears them if not.
  void update_marks(const Result<void>& outcome, std::uint64_t generation);
  /// Releases the buffers and settles the future, when the device is done with the request.
  void finish(const Result<void>& outcome);
  /// Settles the future while the device may still be using the request's memory.
  void give_up(const Error& error);

 protected:
  virtual Result<Progress> enqueue(Launcher& launcher) = 0;
  /// Says what `settle` writes, for `prefetch`.
  void set_answer(const FutureCore* answer) { answer_ = answer; }
  /// Whether a call of `enqueue` that did not finish may have enqueued something.
  [[nodiscard]] virtual bool has_begun() const { return false; }
  /// Must ignore every call after the first.
  virtual void settle(const Result<void>& outcome, bool device_is_done) = 0;

  /// Whether its tensors hold so few bytes that one pass over them is brief.
  [[nodiscard]] bool is_small() const;
  void set_parameters(std::span<const std::byte> bytes) {
    parts_->arguments.parameter_bytes.assign(bytes.begin(), bytes.end());
  }
  void set_custom_plan(std::shared_ptr<CustomPlan> custom_plan) {
    parts_->arguments.custom_plan = std::move(custom_plan);
  }

 private:
  /// Before its future settles for good.
  void close(const Result<void>& outcome);

  const char* name_;
  Label label_ = current_label();
  /// Recycled, with the room that its vectors have.
  struct Parts {
    std::vector<Operand> operands;
    Arguments arguments;
    Parts* next = nullptr;
  };
  Parts* parts_;
  const FutureCore* answer_ = nullptr;
  std::shared_ptr<CancelState> cancel_state_;
  std::unique_ptr<CompletionListener> listener_;
  bool resolved_ = false;
  bool committed_ = false;
};

/// A box whose future has no value.
class VoidBox : public Box {
 public:
  VoidBox(const char* name, std::span<const Field> fields, const SubmitQueue& queue)
      : Box(name, fields), promise_(queue.strand()) {
    set_answer(promise_.state().get());
  }
  /// Once, before the box is sent.
  Future<void> future() { return Futures::of(promise_); }

 private:
  void settle(const Result<void>& outcome, bool /*device_is_done*/) override {
    promise_.settle(outcome);
  }

  Promise<void> promise_;
};

/// Checks a request and enqueues it, or refuses it and marks what it was to write.
void dispatch(SubmitQueue& queue, std::unique_ptr<Box> box);

/// Fails a request that does not enter the order, and marks what it was to write.
void refuse(SubmitQueue& queue, Box& box, const Error& error);

/// Counts a request that is refused before it has a box.
void count_refusal(SubmitQueue& queue, const char* name, const Error& error);

/// Refuses outputs that are read-only, or whose elements overlap each other or another operand.
Result<void> check_aliasing(std::span<const Operand> operands, const Arguments& arguments);

/// Marks a region with "name: error", at this point of the stream's order.
void send_mark(SubmitQueue& queue, const char* name, TensorRef region, const Error& error);

}  // namespace cuactor::detail
