#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <cuactor/messages/graph/program.hpp>

namespace cuactor::detail {

/// A program, and the tensors that stand in for recorded ones: the state behind a `Graph`.
/// Thread-safe.
class Binding {
 public:
  /// What a replay does to one view.
  struct Touch {
    Role role;
    TensorRef tensor;
  };

  Binding(Intake& stream, Flow recorded);
  /// `base`, with one more tensor replaced.
  Binding(const Binding& base, const TensorRef& recorded, const TensorRef& other);

  [[nodiscard]] Program& program() const { return *program_; }

  /// Whether the replacements are valid. If not, the rest holds those that could be made.
  const Result<void>& verdict() { return resolve().verdict; }
  const Flow& flow() { return *resolve().flow; }
  /// The token, and then the first read and the first write of each view, in order.
  const std::vector<Touch>& touches() { return resolve().touches; }

  /// As the program's calls, once all the buffers are allocated.
  std::optional<std::shared_ptr<const Executable>> find(std::uint64_t generation) {
    return program_->find(generation, key());
  }
  Result<std::shared_ptr<const Executable>> build(const BoundContext& bound);

 private:
  struct Replacement {
    TensorRef recorded;
    TensorRef other;
  };
  struct Resolved {
    Result<void> verdict;
    const Flow* flow = nullptr;
    std::vector<Touch> touches;
    /// How `flow` differs from the recorded one.
    std::string form;
  };

  /// At first use, so that a chain of replacements pays once.
  const Resolved& resolve();
  Result<void> replace(const Replacement& replacement, Flow& flow, std::vector<bool>& changed);
  std::string key();

  std::shared_ptr<Program> program_;
  std::vector<Replacement> replacements_;
  std::once_flag once_;
  std::optional<Flow> rebound_;
  Resolved resolved_;
};

}  // namespace cuactor::detail
