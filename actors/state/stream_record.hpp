#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include <cuactor/actors/config/health.hpp>
#include <cuactor/actors/config/statistics.hpp>
#include <cuactor/actors/mail/mail.hpp>
#include <cuactor/actors/state/generation.hpp>
#include <cuactor/actors/state/queue_capacity.hpp>
#include <cuactor/actors/state/shared_turn.hpp>
#include <cuactor/base/async/wakeup.hpp>
#include <cuactor/base/spin.hpp>
#include <cuactor/device/pending_events.hpp>
#include <cuactor/messages/queue/submit_queue.hpp>
#include <cuactor/messages/request/box.hpp>

namespace cuactor::detail {

class DeviceRecord;
class Observer;

/// A request that has its place in the order.
struct Queued {
  std::unique_ptr<Box> box;
  std::uint64_t sequence = 0;
  /// Requests on other streams that it has yet to be ordered after.
  std::vector<Position> dependencies{};
};

/// What keeps a stream's next request from being launched, other streams aside.
enum class Obstacle : std::uint8_t { none, plan, memory };

/// The part of a stream that outlives its actor: where senders and the actor meet. Handles point
/// here. Thread-safe.
class StreamRecord final : public SubmitQueue {
 public:
  StreamRecord(DeviceRecord& device, std::size_t id, Priority priority = Priority::normal);

  static StreamRecord& of(SubmitQueue& queue) { return static_cast<StreamRecord&>(queue); }

  void enqueue(std::unique_ptr<Box> box) override;
  Result<void> offer(std::unique_ptr<Box>& box) override;
  void await_room() override;
  void wake() override;
  [[nodiscard]] std::shared_ptr<Strand> strand() const override;
  [[nodiscard]] std::shared_ptr<Budget> budget() const override;
  SubmitQueue& home() override;
  std::shared_ptr<SubmitQueue> share() override;
  void observe(Box& box) override;

  [[nodiscard]] DeviceRecord& device() const { return *device_; }
  [[nodiscard]] std::size_t id() const { return id_; }
  [[nodiscard]] Priority priority() const { return priority_; }
  PendingEvents& events() { return events_; }
  Wakeup& wakeup() { return wakeup_; }
  SharedTurn& turn() { return *turn_; }
  ActorRef& actor() { return actor_; }
  /// The sequence number of the last request.
  [[nodiscard]] std::uint64_t sent() const;
  /// Whether the stream can only go on once another one has.
  [[nodiscard]] bool is_stuck() const;
  /// Whether its oldest unfinished request waits for another stream.
  [[nodiscard]] bool is_following() const { return following_.load(std::memory_order_relaxed); }
  /// Whether the system refuses it a thread, or something else that it needs to start.
  [[nodiscard]] bool is_starved() const { return starved_.load(std::memory_order_relaxed); }
  QueueLoad load();
  [[nodiscard]] std::vector<RequestInFlight> in_flight() const;
  [[nodiscard]] RequestInFlight oldest_in_flight() const;
  /// Adds its part, and with `is_leased` its client if it has one.
  void add_to(DeviceStatistics& statistics, bool is_leased);
  /// Gives an idle stream to its next user. `budget` may be null.
  void lease_to(const QueueLimits& limits, std::shared_ptr<Budget> budget);
  /// Asks the actor, if there is one, to end once it is idle. The next request starts another.
  void retire();

  // For the `Supervision`, with requests that have room.

  /// Puts the request in the order. The generation's first starts the stream's actor.
  void admit(const GenerationLease& lease, const std::shared_ptr<Generation>& generation,
             std::unique_ptr<Box> box);
  /// Fails one that `generation` can no longer take.
  void fail_unordered(Box& box, std::uint64_t generation, const Error& reason);
  /// Once no stream has an actor.
  void leave_generation();

  // For the actor, and its guests.

  /// Makes `actor` the stream's. It counts as awake.
  void adopt(caf::abstract_actor* actor);
  /// Cheap enough to spin on, but may lag behind `enqueue`.
  [[nodiscard]] bool has_requests() const { return has_requests_.load(std::memory_order_relaxed); }
  /// Exchanges an empty queue for the requests sent since the last call.
  void take_requests(std::deque<Queued>& empty);
  [[nodiscard]] bool is_retiring() const { return retiring_.load(std::memory_order_relaxed); }
  /// For an idle actor: whether it is to end. If so, it must not touch the record again.
  bool confirm_retirement();
  void set_obstacle(Obstacle obstacle) { obstacle_.store(obstacle, std::memory_order_release); }
  void set_following(bool following) { following_.store(following, std::memory_order_relaxed); }
  void set_starved(bool starved) { starved_.store(starved, std::memory_order_relaxed); }
  /// Requests begin and end in order. The name lasts until the end.
  void note_begin(const char* name);
  void note_end();
  /// Gives up the request's room, and settles it.
  void finish(Box& box, const Result<void>& outcome);
  /// The last request that has finished and released its buffers.
  void set_settled(std::uint64_t sequence) { settled_.store(sequence, std::memory_order_release); }
  [[nodiscard]] std::uint64_t settled() const { return settled_; }
  void count_launch() { add(launched_, 1); }
  void count_replay(std::size_t requests) {
    add(launched_, requests);
    add(replayed_, requests);
  }
  void count_plan_lookup(bool is_hit) { plan_lookups_.count(is_hit); }
  void count_graph_lookup(bool is_hit) override { graph_lookups_.count(is_hit); }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Lookups {
    std::atomic<std::uint64_t> hits{0};
    std::atomic<std::uint64_t> misses{0};
    /// Those of the stream's earlier users. Under the lock.
    CacheStatistics earlier;

    void count(bool is_hit) { add(is_hit ? hits : misses, 1); }
    /// Adds all to `total`, and gives those of the present user.
    CacheStatistics add_to(CacheStatistics& total) const;
  };

  /// For a counter that only the stream's driver changes.
  static void add(std::atomic<std::uint64_t>& counter, std::uint64_t amount) {
    counter.store(counter.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
  }
  bool passes_bound();
  /// These need the lock.
  Result<void> make_room(Lock& lock, const Box& box);
  Result<void> wait_for_room(Lock& lock, const Box* box);
  void enter(Lock& lock, std::unique_ptr<Box> box);
  void order(std::unique_ptr<Box> box);
  Queued place(std::unique_ptr<Box> box);
  SharedTurn::Visit try_to_visit(const Box& box);
  [[nodiscard]] RequestInFlight describe(const char* request) const;

  DeviceRecord* device_;
  Observer* observer_;
  std::size_t id_;
  Priority priority_;
  /// Its futures share it, through the strand.
  const std::shared_ptr<SharedTurn> turn_ = std::make_shared<SharedTurn>();
  /// Each lease has a new one, or a slow continuation of the last user's would delay this user's.
  std::shared_ptr<Strand> strand_;
  /// Not needed by a stream of the pool, whose strand never changes.
  mutable std::mutex strand_mutex_;
  const bool is_pooled_;
  ActorRef actor_;

  alignas(64) mutable std::mutex mutex_;
  /// Null until its first request in a generation.
  std::shared_ptr<Generation> generation_;
  std::shared_ptr<Budget> budget_;
  std::atomic<bool> has_budget_{false};
  std::deque<Queued> requests_;
  std::uint64_t sent_ = 0;
  Wakeup wakeup_{[this] { actor_.send(Turn{}); }};
  QueueCapacity capacity_;

  alignas(64) std::atomic<bool> has_requests_{false};
  std::atomic<bool> retiring_{false};
  alignas(64) std::atomic<std::uint64_t> launched_{0};
  std::atomic<std::uint64_t> replayed_{0};
  std::atomic<std::uint64_t> settled_{0};
  std::atomic<Obstacle> obstacle_{Obstacle::none};
  std::atomic<bool> following_{false};
  std::atomic<bool> starved_{false};
  PendingEvents events_;
  mutable std::mutex begun_mutex_;
  std::deque<const char*> begun_;
  Lookups plan_lookups_;
  Lookups graph_lookups_;
};

}  // namespace cuactor::detail
