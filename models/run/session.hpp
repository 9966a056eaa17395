#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/models/run/dispatcher.hpp>
#include <cuactor/models/run/program.hpp>

namespace cuactor::detail {
class DeviceRecord;
}

namespace cuactor::detail::ir {

/// What the copies of a `Model` and its unfinished runs share. Thread-safe.
///
/// The program and the dispatcher have a lock each, and no thread holds both.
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
  [[nodiscard]] DeviceRecord& device() const;

  /// As `Device::status`.
  [[nodiscard]] Result<void> status() const;
  /// Whether this thread is a restart hook, or a continuation of one.
  [[nodiscard]] bool is_called_by_hook() const;
  [[nodiscard]] std::uint64_t generation() const;
  /// One that nothing else uses, and that shutdown waits for.
  [[nodiscard]] std::shared_ptr<Strand> make_strand() const;
  /// A settled future on such a strand, whose continuation may be slow without delaying any other.
  [[nodiscard]] Future<void> new_strand_turn() const;

 private:
  std::shared_ptr<Program> program_;
  std::map<ValueId, AnyTensor> weights_;
  Dispatcher dispatcher_;
};

}  // namespace cuactor::detail::ir
