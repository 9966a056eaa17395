#include <chrono>
#include <optional>
#include <utility>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/stream/stream_resources.hpp>
#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/library_call.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/nvtx.hpp>
#include <cuactor/messages/queue/budget.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

/// A larger workspace is freed with its request.
constexpr std::size_t largest_kept_workspace = std::size_t{64} << 20U;
/// The pinned memory that one stream's staged copies may hold.
constexpr std::size_t staging_share = std::size_t{16} << 20U;
/// Past this, a new build waits for one of those to end.
constexpr std::size_t most_orphans = 4;

/// Destroying a plan can unload its kernels.
void destroy_plan(Plan* plan) {
  const StallingCall stalling;
  delete plan;
}

Result<std::shared_ptr<Plan>> build_plan(DeviceRecord& device, Generation& generation,
                                         const RequestKind& kind, const Arguments& arguments,
                                         std::string key) {
  Context& context = *generation.context();
  const Clock::time_point start = Clock::now();
  CUACTOR_TRY(context.bind_thread());
  std::optional<NvtxRange> range;
  if (has_profiler()) {
    range.emplace(fmt::format("plan for {}", kind.name));
  }
  Result<std::unique_ptr<Plan>> built =
      LibraryCall::run([&] { return kind.kernel->build(context, arguments); });
  renew_exit_hook();
  CUACTOR_TRY(built);
  std::shared_ptr<Plan> plan(built->release(), destroy_plan);
  device.log().debug(fmt::format(
      "{}: built a plan in {:.1f} ms ({}{}{})", kind.name,
      std::chrono::duration<double, std::milli>(Clock::now() - start).count(), plan->route(),
      plan->passed_over.empty() ? "" : "; passed over: ", fmt::join(plan->passed_over, "; ")));
  device.count_plan();
  if (generation.phase() < Phase::cancelling) {
    generation.plans().insert(std::move(key), plan);
  }
  return plan;
}

}  // namespace

StreamResources::StreamResources(StreamRecord& record, std::shared_ptr<Generation> generation,
                                 std::unique_ptr<DeviceStream> stream)
    : record_(&record), generation_(std::move(generation)), stream_(std::move(stream)) {}

Context& StreamResources::context() {
  return *generation_->context();
}

std::uint64_t StreamResources::generation() const {
  return generation_->number();
}

Result<Memory> StreamResources::note_shortage(Result<Memory> memory, bool could_fit) {
  short_of_memory_ = could_fit && !memory && memory.error().code == ErrorCode::out_of_memory;
  return memory;
}

Result<Memory> StreamResources::refuse_guest() {
  return note_shortage(Error{ErrorCode::out_of_memory, "none is at hand"}, true);
}

// Growing a pool takes milliseconds, and an allocation in a worker waits for its answer.
Result<Memory> StreamResources::allocate(std::size_t bytes, const std::shared_ptr<Budget>& budget) {
  if (is_guest_ && (context().worker() != nullptr || context().memory().cached_bytes() < bytes)) {
    return refuse_guest();
  }
  std::shared_ptr<ClientQuota> quota = budget ? budget->in(generation()) : nullptr;
  const bool could_fit =
      bytes <= context().memory().quota().limit() && (!quota || bytes <= quota->limit());
  return note_shortage(context().memory().allocate(bytes, *stream_, std::move(quota)), could_fit);
}

Result<Memory> StreamResources::allocate_pinned(std::size_t bytes) {
  if (is_guest_) {
    Memory cached = context().worker() == nullptr ? context().pinned().take_cached(bytes) : nullptr;
    return cached ? Result<Memory>(std::move(cached)) : refuse_guest();
  }
  return note_shortage(context().pinned().allocate(bytes),
                       bytes <= record_->device().options().pinned_limit);
}

Result<void*> StreamResources::workspace(std::size_t bytes) {
  if (bytes == 0) {
    return nullptr;
  }
  if (bytes <= workspace_bytes_) {
    borrowed_workspace_ = workspace_;
    return workspace_.get();
  }
  const bool keep = bytes <= largest_kept_workspace;
  if (keep) {
    drop_workspace();
  }
  Result<Memory> memory = allocate(bytes, record_->budget());
  CUACTOR_TRY(memory);
  if (keep) {
    workspace_ = *memory;
    workspace_bytes_ = bytes;
  }
  borrowed_workspace_ = std::move(*memory);
  return borrowed_workspace_.get();
}

void StreamResources::drop_workspace() {
  workspace_.reset();
  workspace_bytes_ = 0;
}

std::shared_ptr<void> StreamResources::renew_handles() {
  quick_ = {};
  return stream_->renew_handles();
}

// A worker pins host memory at its first use, and a copy waits for that.
bool StreamResources::is_quick_to_launch(const Box& box) const {
  if (box.kind() == nullptr) {
    return box.payload_bytes() == 0 || !record_->device().is_isolated();
  }
  const bool has_cached_plan = box.has_work() && !box.arguments().custom_plan &&
                               box.kind()->kernel->needs_plan(stream_->backend());
  return !box.has_work() || has_cached_plan || quick_.has_kernel_of(box);
}

Result<Memory> StreamResources::staging(std::size_t bytes) {
  if (*staged_bytes_ >= staging_share) {
    return Memory{};
  }
  Result<Memory> pinned = allocate_pinned(bytes);
  CUACTOR_TRY(pinned);
  *staged_bytes_ += bytes;
  void* address = pinned->get();
  return Memory(address, [pinned = std::move(*pinned), staged = staged_bytes_, bytes](void*) {
    *staged -= bytes;
  });
}

std::shared_ptr<Plan> StreamResources::cached_plan(const RequestKind& kind,
                                                   const Arguments& arguments) {
  write_plan_key(key_, record_->id(), *kind.kernel, arguments);
  return generation_->plans().find(key_);
}

Result<Plan*> StreamResources::plan(const RequestKind& kind, const Arguments& arguments) {
  if (!plan_ && !build_) {
    plan_ = cached_plan(kind, arguments);
    if (is_guest_ && !quick_.has(plan_)) {
      plan_.reset();
      return nullptr;
    }
    // A miss may look again and again, while too many builds are running.
    if (!has_missed_) {
      record_->count_plan_lookup(plan_ != nullptr);
      has_missed_ = !plan_;
    }
  }
  if (plan_) {
    return lend_plan();
  }
  if (!build_) {
    record_->set_obstacle(Obstacle::plan);
    if (auto orphan = orphans_.extract(key_)) {
      build_ = std::move(orphan.mapped());
    }
    std::erase_if(orphans_, [](const auto& other) { return other.second->ready(); });
  }
  if (!build_ && orphans_.size() < most_orphans) {
    Promise<std::shared_ptr<Plan>> promise(nullptr);
    build_ = promise.state();
    ThreadPool::for_devices().post([device = record_->device().hold(), generation = generation_,
                                    record = record_, &kind, arguments, key = key_,
                                    promise = std::move(promise)]() mutable {
      promise.settle(guarded(
          [&] { return build_plan(*device, *generation, kind, arguments, std::move(key)); }));
      record->wake();
    });
  }
  if (!build_ || !build_->ready()) {
    return nullptr;
  }
  CUACTOR_TRY(build_->result());
  plan_ = *build_->result();
  return lend_plan();
}

Plan* StreamResources::lend_plan() {
  if (!quick_.has(plan_)) {
    first_run_.emplace();  // It may make a library handle, and load the plan's kernels.
  }
  return plan_.get();
}

Borrowed StreamResources::end_launch() {
  if (auto build = std::exchange(build_, nullptr); build && !build->ready()) {
    orphans_.emplace(key_, std::move(build));
  }
  has_missed_ = false;
  first_run_.reset();
  record_->set_obstacle(Obstacle::none);
  return {std::move(plan_), std::move(borrowed_workspace_)};
}

}  // namespace cuactor::detail
