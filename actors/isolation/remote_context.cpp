#include <algorithm>
#include <utility>

#include <cuactor/actors/isolation/remote_context.hpp>
#include <cuactor/actors/isolation/remote_stream.hpp>

namespace cuactor::detail::isolation {
namespace {

class RemoteContext final : public Context, public WorkerControl {
 public:
  RemoteContext(std::shared_ptr<Remote> remote, const ContextOptions& options,
                std::shared_ptr<PinnedAllocator> pinned)
      : Context(remote->ready().properties, options, make_remote_memory(remote), std::move(pinned)),
        remote_(std::move(remote)) {}

  ~RemoteContext() override { link().dismiss(); }  // NOLINT(bugprone-exception-escape)

  Result<void> bind_thread() override { return {}; }
  Result<std::unique_ptr<DeviceStream>> make_stream(Priority priority) override {
    Result<std::unique_ptr<DeviceStream>> stream = RemoteStream::start(remote_, priority);
    if (!stream && stream.error().code == ErrorCode::out_of_memory) {
      memory().trim();
      return RemoteStream::start(remote_, priority);
    }
    return stream;
  }
  Result<std::unique_ptr<DeviceEvent>> make_event() override { return make_remote_event(false); }
  Result<std::unique_ptr<DeviceEvent>> make_timed_event() override {
    return make_remote_event(true);
  }

  Result<std::shared_ptr<DeviceGraph>> capture(std::span<const CaptureStep> steps,
                                               std::shared_ptr<DeviceGraph> spare) override {
    auto graph = std::static_pointer_cast<RemoteGraph>(spare);
    if (!graph || !graph->object.id_in(link()) ||
        !std::ranges::all_of(graph->launches, &StreamPoint::is_passed)) {
      graph = std::make_shared<RemoteGraph>(link());
    }
    wire::Capture order{graph->object.id()};
    for (const CaptureStep& step : steps) {
      order.steps.push_back({{step.after.begin(), step.after.end()}});
      RemoteStream stream(remote_, order.steps.back().work);
      CUACTOR_TRY(step.enqueue(stream));
    }
    CUACTOR_TRY(link().call("a graph's capture", std::move(order)));
    return graph;
  }

  Result<std::unique_ptr<DeviceModule>> load(Code& code) override {
    return load_remote_module(link(), code);
  }

  WorkerControl* worker() override { return this; }
  RemoteDispatcher& dispatcher() override { return *remote_; }
  [[nodiscard]] int process_id() const override { return link().process(); }
  void interrupt(const Error& cause) override { link().fail(cause); }

 private:
  [[nodiscard]] WorkerLink& link() const { return remote_->link(); }

  std::shared_ptr<Remote> remote_;
};

}  // namespace

std::shared_ptr<Context> make_remote_context(const std::shared_ptr<Remote>& remote,
                                             ContextOptions options,
                                             std::shared_ptr<PinnedAllocator> pinned) {
  options.memory_limit = remote->ready().memory_limit;
  auto context = std::make_shared<RemoteContext>(remote, options, std::move(pinned));
  remote->watch_live_bytes(context->memory().weak_from_this());
  return context;
}

}  // namespace cuactor::detail::isolation
