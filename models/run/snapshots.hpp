#pragma once

#include <map>

#include <cuactor/models/run/run_value.hpp>

namespace cuactor::detail::ir {

/// Copies of a run's inputs that are tensors, since the caller may go on to write those while the
/// run waits.
class Snapshots {
 public:
  Snapshots() = default;
  /// Sends the copies now.
  Snapshots(const Sender& stream, const RunValues& inputs);

  /// Settles when all copies have ended. Not valid if there are none.
  [[nodiscard]] const Future<void>& taken() const { return taken_; }
  [[nodiscard]] bool has_failed() const;
  /// Whether one of them found no memory.
  [[nodiscard]] bool lacks_memory() const;
  /// Whether a restart has taken them.
  [[nodiscard]] bool are_lost() const;

  /// Puts them in the place of the caller's tensors.
  void replace_in(RunValues& inputs) const;

 private:
  std::map<ValueId, AnyTensor> tensors_;
  Future<void> taken_;
};

}  // namespace cuactor::detail::ir
