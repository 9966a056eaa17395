#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <cuactor/actors/stream/quick_launches.hpp>
#include <cuactor/base/async/future_state.hpp>
#include <cuactor/base/stalling_call.hpp>
#include <cuactor/messages/queue/launcher.hpp>

namespace cuactor::detail {

class Generation;
class StreamRecord;

/// What a launched request needs until it has finished, beside its own buffers.
struct Borrowed {
  /// Its plan, or the graph of the segment that it ends.
  std::shared_ptr<void> code{};
  Memory workspace{};
};

/// One stream's device stream, library handles, workspace and plans. Only the thread that drives
/// the stream uses them.
class StreamResources final : public Launcher {
 public:
  StreamResources(StreamRecord& record, std::shared_ptr<Generation> generation,
                  std::unique_ptr<DeviceStream> stream);

  Context& context() override;
  [[nodiscard]] std::uint64_t generation() const override;
  DeviceStream& stream() override { return *stream_; }
  Result<Memory> allocate(std::size_t bytes, const std::shared_ptr<Budget>& budget) override;
  Result<Memory> allocate_pinned(std::size_t bytes) override;
  Result<void*> workspace(std::size_t bytes) override;
  Result<Memory> staging(std::size_t bytes) override;
  Result<Plan*> plan(const RequestKind& kind, const Arguments& arguments) override;

  /// Null if there is none yet.
  std::shared_ptr<Plan> cached_plan(const RequestKind& kind, const Arguments& arguments);
  /// Whether a request was refused memory that it might get later, since this was last asked.
  bool take_shortage() { return std::exchange(short_of_memory_, false); }
  /// Ends a request's launch, and gives what it borrowed.
  Borrowed end_launch();
  /// Requests that use the workspace hold it themselves.
  void drop_workspace();
  /// As `DeviceStream::renew_handles`.
  std::shared_ptr<void> renew_handles();

  /// A guest gets only the plans and the memory that are at hand. For other plans it is told to
  /// wait, and for other memory that there is a shortage.
  void set_guest(bool is_guest) { is_guest_ = is_guest; }
  [[nodiscard]] bool is_guest() const { return is_guest_; }
  /// Whether a guest may try to launch the request.
  [[nodiscard]] bool is_quick_to_launch(const Box& box) const;
  /// For the actor, between a successful launch and `end_launch`.
  void note_launch(const Box& box, Clock::duration took) { quick_.note(box, plan_, took); }

 private:
  using Build = std::shared_ptr<FutureState<std::shared_ptr<Plan>>>;

  Result<Memory> note_shortage(Result<Memory> memory, bool could_fit);
  Result<Memory> refuse_guest();
  Plan* lend_plan();

  StreamRecord* record_;
  std::shared_ptr<Generation> generation_;
  std::unique_ptr<DeviceStream> stream_;
  Memory workspace_;
  std::size_t workspace_bytes_ = 0;
  std::shared_ptr<std::atomic<std::size_t>> staged_bytes_ =
      std::make_shared<std::atomic<std::size_t>>(0);
  bool short_of_memory_ = false;
  bool is_guest_ = false;
  QuickLaunches quick_;
  /// By their keys, the builds that have outlasted the requests that started them.
  std::map<std::string, Build> orphans_;

  // Of the request that is being launched.
  std::shared_ptr<Plan> plan_;
  Memory borrowed_workspace_;
  std::string key_;
  Build build_;
  bool has_missed_ = false;
  std::optional<StallingCall> first_run_;
};

}  // namespace cuactor::detail
