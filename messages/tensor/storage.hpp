#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/base/async/future.hpp>
#include <cuactor/device/context.hpp>
#include <cuactor/messages/queue/submit_queue.hpp>
#include <cuactor/messages/tensor/buffer_mutex.hpp>
#include <cuactor/messages/tensor/contents.hpp>
#include <cuactor/messages/tensor/failure_marks.hpp>
#include <cuactor/messages/tensor/tensor.hpp>

namespace cuactor::detail {

/// The requests that a buffer's next request may have to wait for. Senders keep it.
struct AccessHistory {
  BufferMutex mutex;
  Position writer;
  /// The latest reader on each stream since that writer.
  std::vector<Position> readers;
  /// The regions that refusals have marked since the last other write, each as its bytes.
  std::set<std::string> refused;
};

/// The state behind a `Buffer`. Handles and unfinished requests share it, so its memory is released
/// only when the device is done with it.
class Storage {
 public:
  Storage(std::shared_ptr<SubmitQueue> home, std::int64_t size,
          std::shared_ptr<Budget> budget = nullptr)
      : home_(std::move(home)), size_(size), budget_(std::move(budget)) {}

  /// A buffer without elements, which only puts the requests that name it in order.
  static std::shared_ptr<Storage> make_token(SubmitQueue& queue);

  [[nodiscard]] SubmitQueue& home() const { return *home_; }
  /// In elements.
  [[nodiscard]] std::int64_t size() const { return size_; }
  AccessHistory& history() { return history_; }
  /// That of the client who made it, if any.
  [[nodiscard]] const std::shared_ptr<Budget>& budget() const { return budget_; }

  /// The one in which its allocation took its place in the order. Zero until then, and for a token.
  [[nodiscard]] std::uint64_t generation() const { return generation_; }
  void set_generation(std::uint64_t generation) { generation_ = generation; }
  [[nodiscard]] bool is_from_before(std::uint64_t generation) const {
    const std::uint64_t own = generation_;
    return own != 0 && own < generation;
  }
  /// Whether it has not been kept, and is from before the device's last failure.
  [[nodiscard]] bool is_stale() const {
    return !kept_ && is_from_before(home_->services().generation());
  }
  /// Whether it was not kept already.
  bool keep() { return !kept_.exchange(true); }
  /// What a restart puts into it, if anything. Set only before the buffer is kept.
  [[nodiscard]] const std::shared_ptr<const Contents>& contents() const { return contents_; }
  void set_contents(std::shared_ptr<const Contents> contents) { contents_ = std::move(contents); }
  /// Whether its memory is the application's, and so has any alignment that suits its elements.
  [[nodiscard]] bool is_borrowed() const { return borrowed_; }
  /// Whether its memory was lent for reading only.
  [[nodiscard]] bool is_read_only() const { return read_only_; }
  /// Only before the buffer is shared.
  void borrow(Memory memory, std::uint64_t generation, bool read_only) {
    borrowed_ = true;
    read_only_ = read_only;
    set_generation(generation);
    set_memory(std::move(memory));
  }
  /// Whether its allocation never entered the order.
  [[nodiscard]] bool was_refused() const { return refused_; }
  /// Only before the buffer is shared.
  void refuse(const Error& error) {
    allocation_failure_ = std::make_shared<const Error>(error);
    refused_ = true;
  }

  [[nodiscard]] const Future<void>& ready() const { return left_recording_ ? allocation_ : ready_; }
  /// Only before the buffer is shared.
  void set_ready(Future<void> ready) { ready_ = std::move(ready); }
  /// The future of its `Alloc`. Only while no recording has the buffer.
  [[nodiscard]] const Future<void>& allocation() const { return allocation_; }
  void set_allocation(Future<void> allocation) { allocation_ = std::move(allocation); }

  /// The `Recording::id` that alone may use the buffer, since nothing allocates it yet, or zero.
  [[nodiscard]] std::uint64_t recording() const { return recording_; }
  /// That recording, or null.
  [[nodiscard]] std::shared_ptr<Recording> maker() const {
    return recording_ == 0 ? nullptr : maker_.lock();
  }
  /// Only before the buffer is shared.
  void set_recording(std::uint64_t id, std::weak_ptr<Recording> maker) {
    recording_ = id;
    maker_ = std::move(maker);
  }
  /// After `set_allocation`.
  void leave_recording() {
    left_recording_ = true;
    recording_ = 0;
  }
  /// Once this holds, any thread may take `address`.
  [[nodiscard]] bool is_allocated() const { return allocated_.load(std::memory_order_acquire); }

  // What follows is used as requests are launched, and needs no lock: a request that writes is
  // launched after every earlier request on the buffer, and before every later one.

  void set_memory(Memory memory) {
    memory_ = std::move(memory);
    address_.store(static_cast<std::byte*>(memory_.get()), std::memory_order_relaxed);
    allocated_.store(true, std::memory_order_release);
  }
  [[nodiscard]] const Memory& memory() const { return memory_; }
  /// Gives it an address that may become its own. It does not count as allocated.
  void propose(void* address) {
    address_.store(static_cast<std::byte*>(address), std::memory_order_relaxed);
  }
  /// Leaves it as it was before its allocation.
  void forget_memory();
  [[nodiscard]] std::byte* address() const { return address_.load(std::memory_order_relaxed); }
  /// Why the buffer has no memory, if its allocation failed.
  [[nodiscard]] const std::shared_ptr<const Error>& allocation_failure() const {
    return allocation_failure_;
  }
  /// Whether it is of that generation, with no failure in it.
  [[nodiscard]] bool is_sound_in(std::uint64_t generation) const {
    return !marks_ && !allocation_failure_ && !is_from_before(generation);
  }
  /// The cause of the oldest mark in `region`, if any.
  [[nodiscard]] std::shared_ptr<const Error> failure_in(const Layout& region) const;
  void mark(const Layout& region, const std::shared_ptr<const Error>& cause);
  void unmark(const Layout& region);

 private:
  std::shared_ptr<SubmitQueue> home_;
  std::int64_t size_;
  std::shared_ptr<Budget> budget_;
  std::shared_ptr<const Contents> contents_;
  Future<void> ready_;
  Future<void> allocation_;
  AccessHistory history_;
  std::atomic<std::uint64_t> recording_{0};
  std::weak_ptr<Recording> maker_;
  std::atomic<bool> left_recording_{false};
  std::atomic<bool> allocated_{false};
  std::atomic<bool> kept_{false};
  std::atomic<bool> refused_{false};
  bool borrowed_ = false;
  bool read_only_ = false;
  std::atomic<std::uint64_t> generation_{0};
  std::atomic<std::byte*> address_{nullptr};
  Memory memory_;
  std::shared_ptr<const Error> allocation_failure_;
  /// Null while there are none.
  std::unique_ptr<FailureMarks> marks_;
};

/// Sends the request that gives `tensor`, which is a whole buffer, its memory.
Future<void> send_allocation(SubmitQueue& queue, TensorRef tensor, bool zeroed);
/// The same for a buffer of an earlier generation, after `forget_memory`.
void send_new_allocation(SubmitQueue& queue, TensorRef tensor);

/// Refuses a buffer that `queue` cannot use. `name` is what the message calls it.
Result<void> check_storage(const char* name, const Storage& storage, SubmitQueue& queue);
/// For something from before a restart. `remedy` tells the user what to do about it.
Error stale(const char* name, std::uint64_t made_in, std::uint64_t generation, const char* remedy);
Error stale_tensor(const char* name, const Storage& storage, std::uint64_t generation);

}  // namespace cuactor::detail
