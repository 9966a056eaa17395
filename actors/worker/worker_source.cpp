#include <cuactor/actors/worker/worker_source.hpp>

namespace cuactor::detail {
namespace {

struct NoWorkers final : WorkerSource {
  Result<std::shared_ptr<Context>> open(OnLoss /*on_loss*/) override {
    return Error{ErrorCode::unsupported, "this build has no worker process"};
  }
  void close() override {}
};

}  // namespace

std::unique_ptr<WorkerSource> WorkerSource::make(const ContextOptions& /*context*/,
                                                 const IsolationOptions& /*isolation*/,
                                                 Log /*log*/) {
  return std::make_unique<NoWorkers>();
}

}  // namespace cuactor::detail
