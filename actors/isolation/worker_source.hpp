#pragma once

#include <functional>
#include <memory>

#include <cuactor/actors/config/log.hpp>
#include <cuactor/actors/config/options.hpp>
#include <cuactor/device/context.hpp>

namespace cuactor::detail {

/// Starts the worker processes of one isolated device, and keeps what outlives each: the shared
/// pinned memory and the standby. Thread-safe.
class WorkerSource {
 public:
  /// Called once if the worker fails or ends unasked, from any thread, after its process is gone.
  using OnLoss = std::function<void(const Error& cause)>;

  static std::unique_ptr<WorkerSource> make(const ContextOptions& context,
                                            const IsolationOptions& isolation, Log log);
  virtual ~WorkerSource() = default;

  /// Waits for a worker that is ready, and gives the context that stands for it.
  virtual Result<std::shared_ptr<Context>> open(OnLoss on_loss) = 0;
  /// Ends every worker, and fails an `open` that is waiting. Their contexts stay safe to use.
  virtual void close() = 0;
};

}  // namespace cuactor::detail
