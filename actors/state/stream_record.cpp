#include <utility>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/state/full_queue.hpp>
#include <cuactor/actors/state/hooks.hpp>
#include <cuactor/actors/state/observer.hpp>
#include <cuactor/actors/state/ordering.hpp>
#include <cuactor/actors/state/stream_record.hpp>
#include <cuactor/base/async/strand.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/queue/budget.hpp>
#include <cuactor/messages/queue/over_bound.hpp>
#include <cuactor/messages/tensor/storage.hpp>

namespace cuactor::detail {

StreamRecord::StreamRecord(DeviceRecord& device, std::size_t id, Priority priority)
    : SubmitQueue(device),
      device_(&device),
      observer_(device.observer()),
      id_(id),
      priority_(priority),
      strand_(std::make_shared<Strand>(device.continuations(), turn_)),
      is_pooled_(id < device.options().streams),
      capacity_(device.options().queue) {}

void StreamRecord::enqueue(std::unique_ptr<Box> box) {
  if (device_->is_inherited()) {
    box->finish(box->named(ForkGuard::inherited()));
    return;
  }
  observe(*box);
  Lock lock(mutex_);
  if (!capacity_.fits(box->payload_bytes())) [[unlikely]] {
    turn_->hand_back();
    if (const Result<void> made = make_room(lock, *box); !made) {
      lock.unlock();
      if (box->purpose() != Purpose::mark) {
        refuse(*this, *box, made.error());
      }
      return;
    }
  }
  enter(lock, std::move(box));
}

Result<void> StreamRecord::offer(std::unique_ptr<Box>& box) {
  CUACTOR_TRY(device_->status());
  observe(*box);
  Lock lock(mutex_);
  if (!capacity_.fits(box->payload_bytes()) && !passes_bound()) {
    const Error refusal = capacity_.overloaded();
    turn_->hand_back();
    let_work_advance(lock);
    return refusal;
  }
  enter(lock, std::move(box));
  return {};
}

void StreamRecord::observe(Box& box) {
  if (observer_ != nullptr) [[unlikely]] {
    if (box.listener() == nullptr && box.purpose() != Purpose::mark && !device_->is_inherited()) {
      box.set_listener(observer_->listener(*this, box));
    }
  }
}

void StreamRecord::await_room() {
  if (!device_->is_inherited()) {
    if (Lock lock(mutex_); !capacity_.fits(0) && !passes_bound() && may_wait_for_room()) {
      static_cast<void>(wait_for_room(lock, nullptr));
    }
  }
}

// Held requests keep their room until the hooks have returned.
bool StreamRecord::passes_bound() {
  const Recovery& recovery = device_->recovery();
  return OverBound::applies() || (recovery.lets_pass(*this) && !recovery.owns(*this));
}

// A success need not mean that there is room: some requests go over the bound.
Result<void> StreamRecord::make_room(Lock& lock, const Box& box) {
  if (box.purpose() == Purpose::mark) {
    // Otherwise a sender that is refused again and again would fill the queue with marks.
    const bool is_needless = generation_ && generation_->is_serving() && repeats_mark(box);
    return is_needless ? Error{} : Result<void>{};
  }
  if (box.purpose() == Purpose::point || passes_bound()) {
    return {};
  }
  if (may_wait_for_room()) {
    return wait_for_room(lock, &box);
  }
  if (box.purpose() == Purpose::wait || device_->supervision().phase() != Phase::open) {
    return {};
  }
  return capacity_.overloaded();
}

Result<void> StreamRecord::wait_for_room(Lock& lock, const Box* box) {
  const auto is_open = [this] { return device_->supervision().phase() == Phase::open; };
  const Result<void> waited =
      capacity_.await(lock, box == nullptr ? 0 : box->payload_bytes(), [&]() -> Result<void> {
        let_work_advance(lock);
        return !is_open() ? Error{} : box == nullptr ? Result<void>{} : box->status();
      });
  return is_open() ? waited : Result<void>{};  // A closed device gives its own reason.
}

void StreamRecord::enter(Lock& lock, std::unique_ptr<Box> box) {
  capacity_.enter(box->payload_bytes());
  // Read under the lock: an actor that has seen its generation close, and then finds no request, is
  // done.
  if (generation_ && generation_->is_serving()) [[likely]] {
    if (SharedTurn::Visit visit = try_to_visit(*box)) {
      Queued request = place(std::move(box));
      lock.unlock();
      turn_->launch(std::move(visit), request);
    } else {
      order(std::move(box));
    }
    return;
  }
  lock.unlock();
  device_->supervision().route(*this, std::move(box));
}

// An unwatched request keeps its room after it has finished, so it must not take the last.
SharedTurn::Visit StreamRecord::try_to_visit(const Box& box) {
  const bool may_visit = turn_->is_offered() && requests_.empty() && box.suits_guests() &&
                         capacity_.fits(box.payload_bytes());
  return may_visit ? turn_->try_to_visit() : SharedTurn::Visit{};
}

void StreamRecord::admit(const GenerationLease& lease,
                         const std::shared_ptr<Generation>& generation, std::unique_ptr<Box> box) {
  std::shared_ptr<void> job;  // Outlives the lock, which its destructor may take.
  const std::scoped_lock lock(mutex_);
  if (!generation_) {
    generation_ = generation;
    job = generation->start_stream(*this, lease, generation);
  }
  order(std::move(box));
}

Queued StreamRecord::place(std::unique_ptr<Box> box) {
  if (box->purpose() == Purpose::allocation) {
    box->operands()[0].storage->set_generation(generation_->number());
  }
  Queued queued{.box = std::move(box), .sequence = ++sent_};
  queued.dependencies = take_dependencies(*queued.box, {.stream = this, .sequence = sent_});
  return queued;
}

void StreamRecord::order(std::unique_ptr<Box> box) {
  const Queued& queued = requests_.emplace_back(place(std::move(box)));
  if (Hooks* hooks = device_->hooks()) [[unlikely]] {
    hooks->ordered(*this, queued, *generation_, budget_.get());
  }
  if (!has_requests()) {
    has_requests_.store(true, std::memory_order_relaxed);
  }
  wakeup_.notify();
}

void StreamRecord::fail_unordered(Box& box, std::uint64_t generation, const Error& reason) {
  if (box.purpose() == Purpose::allocation) {
    box.operands()[0].storage->set_generation(generation);
  }
  finish(box, box.named(reason));
}

void StreamRecord::finish(Box& box, const Result<void>& outcome) {
  capacity_.leave(box.payload_bytes());
  box.finish(outcome);
}

void StreamRecord::leave_generation() {
  std::shared_ptr<Generation> left;  // Outlives the lock.
  const std::scoped_lock lock(mutex_);
  left.swap(generation_);
  retiring_ = false;
  events_.skip_to(sent_);
  set_settled(sent_);
  set_obstacle(Obstacle::none);
  set_following(false);
}

std::shared_ptr<Budget> StreamRecord::budget() const {
  if (!has_budget_ || device_->is_inherited()) {
    return nullptr;
  }
  const std::scoped_lock lock(mutex_);
  return budget_;
}

std::shared_ptr<Strand> StreamRecord::strand() const {
  if (is_pooled_ || device_->is_inherited()) {
    return strand_;
  }
  const std::scoped_lock lock(strand_mutex_);
  return strand_;
}

void StreamRecord::retire() {
  if (const std::scoped_lock lock(mutex_); generation_) {
    retiring_ = true;
    wakeup_.notify();
  }
}

bool StreamRecord::confirm_retirement() {
  const std::scoped_lock lock(mutex_);
  if (!retiring_ || !requests_.empty()) {
    return false;
  }
  retiring_ = false;
  generation_.reset();  // The actor holds it too.
  return true;
}

void StreamRecord::lease_to(const QueueLimits& limits, std::shared_ptr<Budget> budget) {
  {
    auto strand = std::make_shared<Strand>(device_->continuations(), turn_);
    const std::scoped_lock lock(strand_mutex_);
    strand_.swap(strand);
  }
  const std::scoped_lock lock(mutex_);
  retiring_ = false;
  capacity_.set_limits(limits);
  has_budget_ = budget != nullptr;
  budget_ = std::move(budget);
  for (Lookups* lookups : {&plan_lookups_, &graph_lookups_}) {
    lookups->earlier = {lookups->hits, lookups->misses};
  }
}

CacheStatistics StreamRecord::Lookups::add_to(CacheStatistics& total) const {
  const CacheStatistics all{hits, misses};
  total = {total.hits + all.hits, total.misses + all.misses};
  return {all.hits - earlier.hits, all.misses - earlier.misses};
}

void StreamRecord::add_to(DeviceStatistics& statistics, bool is_leased) {
  const std::size_t pending = observer_ == nullptr ? 0 : observer_->pending_bytes(id_);
  Lock lock(mutex_);
  ClientStatistics own{.queue = capacity_.load(),
                       .pending_bytes = pending,
                       .plan_cache = plan_lookups_.add_to(statistics.plan_cache),
                       .graph_cache = graph_lookups_.add_to(statistics.graph_cache)};
  const std::shared_ptr<Budget> client = is_leased ? budget_ : nullptr;
  lock.unlock();
  statistics.requests_launched += launched_;
  statistics.requests_replayed += replayed_;
  statistics.queue.requests += own.queue.requests;
  statistics.queue.bytes += own.queue.bytes;
  statistics.pending_bytes += pending;
  if (client) {
    own.name = client->owner();
    own.live_bytes = client->in(device_->generation())->live_bytes();
    statistics.clients.push_back(std::move(own));
  }
}

QueueLoad StreamRecord::load() {
  const std::scoped_lock lock(mutex_);
  return capacity_.load();
}

void StreamRecord::note_begin(const char* name) {
  const std::scoped_lock lock(begun_mutex_);
  begun_.push_back(name);
}

void StreamRecord::note_end() {
  const std::scoped_lock lock(begun_mutex_);
  begun_.pop_front();
}

RequestInFlight StreamRecord::describe(const char* request) const {
  const std::shared_ptr<Budget> client = budget();
  return {.stream = id_, .client = client ? client->owner() : "", .request = request};
}

std::vector<RequestInFlight> StreamRecord::in_flight() const {
  RequestInFlight request = describe("");
  std::vector<RequestInFlight> requests;
  const std::scoped_lock lock(begun_mutex_);
  for (const char* name : begun_) {
    request.request = name;
    requests.push_back(request);
  }
  if (Hooks* hooks = device_->hooks()) {
    for (std::string& name : hooks->held_back(*this)) {
      request.request = std::move(name);
      requests.push_back(request);
    }
  }
  return requests;
}

RequestInFlight StreamRecord::oldest_in_flight() const {
  std::vector<RequestInFlight> requests = in_flight();
  return requests.empty() ? describe("the stream's start") : std::move(requests.front());
}

SubmitQueue& StreamRecord::home() {
  return device_->default_stream();
}

std::shared_ptr<SubmitQueue> StreamRecord::share() {
  return {device_->shared_from_this(), this};
}

std::uint64_t StreamRecord::sent() const {
  const std::scoped_lock lock(mutex_);
  return sent_;
}

bool StreamRecord::is_stuck() const {
  const std::scoped_lock lock(mutex_);
  const Obstacle obstacle = obstacle_;
  return obstacle == Obstacle::memory
             ? settled() == events_.recorded()
             : obstacle == Obstacle::none && wakeup_.is_asleep() && !turn_->is_offered();
}

void StreamRecord::wake() {
  if (!device_->is_inherited()) {
    wakeup_.notify();
  }
}

void StreamRecord::adopt(caf::abstract_actor* actor) {
  actor_.set(actor);
  wakeup_.wake_up();
}

void StreamRecord::take_requests(std::deque<Queued>& empty) {
  // The sender is often still inside `enqueue`, and sleeping on the lock would cost microseconds.
  std::unique_lock lock(mutex_, std::defer_lock);
  for (int attempt = 0; attempt < 200 && !lock.try_lock(); ++attempt) {
    relax({});
  }
  if (!lock.owns_lock()) {
    lock.lock();
  }
  empty.swap(requests_);
  has_requests_.store(false, std::memory_order_relaxed);
}

}  // namespace cuactor::detail
