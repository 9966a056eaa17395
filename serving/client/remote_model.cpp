#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/client/discovery.hpp>
#include <cuactor/serving/client/remote_model.hpp>
#include <cuactor/serving/client/remote_runs.hpp>

namespace cuactor {

Future<RemoteModel> RemoteModel::connect(std::vector<std::string> addresses, ModelId model,
                                         RemoteOptions options) {
  using namespace detail;
  using namespace detail::serving;

  const auto promise = std::make_shared<Promise<RemoteModel>>(nullptr);
  Future<RemoteModel> future = Futures::of(*promise);
  const auto settle = [promise, name = printable(model.name)](Result<Remote> remote) {
    if (remote) {
      promise->settle(RemoteModel(std::make_shared<RemoteRuns>(std::move(*remote))));
    } else {
      promise->settle(within("RemoteModel " + name, remote.error()));
    }
  };
  // Reading certificates and looking up names can both wait.
  const bool is_posted = ThreadPool::for_files().try_post([settle, addresses = std::move(addresses),
                                                           model = std::move(model),
                                                           options = std::move(options)] {
    const Result<void> begun = guarded([&] { return discover(addresses, model, options, settle); });
    if (!begun) {
      settle(begun.error());
    }
  });
  if (!is_posted) {
    settle(failure(ErrorCode::resource_exhausted, "the system refused a thread"));
  }
  return future;
}

const std::vector<TensorInfo>& RemoteModel::inputs() const {
  return runs_->remote().signature.inputs;
}

const std::vector<TensorInfo>& RemoteModel::outputs() const {
  return runs_->remote().signature.outputs;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is that of `Model::run`
Future<ModelOutputs> RemoteModel::run(std::vector<ModelInput> inputs,
                                      const SendOptions& options) const {
  Result<Future<ModelOutputs>> started =
      detail::guarded([&] { return runs_->start(inputs, options); });
  if (!started) {
    return detail::Futures::settled<ModelOutputs>(runs_->named(started.error()));
  }
  return std::move(*started);
}

}  // namespace cuactor
