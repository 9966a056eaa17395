#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <cuactor/models/run/program.hpp>
#include <cuactor/models/run/scan_output.hpp>

namespace cuactor::detail::ir {

/// A `Loop` or `Scan` that is under way: what goes into each iteration of its body, and what
/// becomes of the results. Its calls throw `Exception`.
///
/// Nothing that changes between iterations counts as known, even if the host has it. So all
/// iterations with the same shapes share their segments.
class Iterations {
 public:
  /// An input that is left out is null. `captured` holds the body's captures.
  Iterations(Program& program, const Node& node, std::vector<ValueRef> inputs, RunValues captured,
             Outstanding& outstanding);

  /// What the host must have for `goes_on`.
  [[nodiscard]] std::vector<ValueRef> awaited() const;
  [[nodiscard]] bool goes_on() const;
  /// The inputs and captures of the next iteration.
  [[nodiscard]] RunValues body_values() const;
  /// Takes that iteration's outputs.
  void advance(const std::vector<ValueRef>& outputs);
  /// One for each of the node's outputs. One that is left out may be null.
  [[nodiscard]] std::vector<ValueRef> results() const;

 private:
  struct ScanInput {
    ValueRef value;
    std::size_t axis;
    bool is_reversed;
  };

  void start_loop(std::vector<ValueRef> inputs);
  void start_scan(std::vector<ValueRef> inputs);
  [[nodiscard]] bool is_wanted(std::size_t scan_output) const;
  [[nodiscard]] ValueRef next_element(const ScanInput& input) const;
  [[nodiscard]] std::optional<Value> foresee(ValueId output) const;
  [[nodiscard]] ValueRef without_iterations(std::size_t scan_output) const;

  Program* program_;
  const Node* node_;
  const Graph* body_;
  RunValues captured_;
  Outstanding* outstanding_;

  std::int64_t done_ = 0;
  /// The most iterations, in one i64. Null for no limit.
  ValueRef limit_;
  /// Null for a `Scan`.
  ValueRef condition_;
  /// A `Loop` that is given no condition ignores its body's.
  bool heeds_condition_ = false;
  std::vector<ValueRef> carried_;
  std::vector<ScanInput> scan_inputs_;
  std::vector<ScanOutput> scan_outputs_;
};

}  // namespace cuactor::detail::ir
