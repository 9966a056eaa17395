#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/models/run/dispatcher.hpp>
#include <cuactor/models/run/program.hpp>
#include <cuactor/models/run/run_queue.hpp>

namespace cuactor::detail::ir {

/// What the copies of a `Model` and its unfinished runs share. Thread-safe.
///
/// The program, the dispatcher and the queue have a lock each, and no thread holds two of them.
class Session {
 public:
  Session(std::shared_ptr<Program> program, std::map<ValueId, AnyTensor> weights);

  /// Calls `read` in the background, and loads the file that it gives.
  static Future<Model> load(const Stream& stream, const std::string& name,
                            std::function<Result<ModelFile>()> read, ModelOptions options);

  [[nodiscard]] Program& program() const { return *program_; }
  [[nodiscard]] const ModelFile& file() const { return program_->file(); }
  [[nodiscard]] const Stream& stream() const { return program_->stream(); }
  [[nodiscard]] const std::map<ValueId, AnyTensor>& weights() const { return weights_; }
  Dispatcher& dispatcher() { return dispatcher_; }
  [[nodiscard]] const std::shared_ptr<RunQueue>& queue() const { return queue_; }

  /// As `Device::status`.
  [[nodiscard]] Result<void> status() const;
  /// Whether this thread is a restart hook, or a continuation of one.
  [[nodiscard]] bool is_called_by_hook() const;
  [[nodiscard]] std::uint64_t generation() const;
  /// One that nothing else uses, and that shutdown waits for.
  [[nodiscard]] std::shared_ptr<Strand> make_strand() const;

 private:
  std::shared_ptr<Program> program_;
  std::map<ValueId, AnyTensor> weights_;
  Dispatcher dispatcher_;
  std::shared_ptr<RunQueue> queue_;
};

}  // namespace cuactor::detail::ir
