#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <cuactor/models/run/run_value.hpp>

namespace cuactor::detail::ir {

/// Stacks what the iterations of a loop give for one output. Where their number is not known ahead,
/// its room doubles, so that the copying stays linear. Its calls throw `Exception`.
class ScanOutput {
 public:
  /// `axis` is the result's axis of the iterations. To fill it from the end needs their `count`.
  ScanOutput(std::int64_t axis, bool is_reversed, std::optional<std::int64_t> count)
      : axis_(axis), is_reversed_(is_reversed), count_(count) {}

  [[nodiscard]] bool empty() const { return size_ == 0; }
  void append(const Sender& stream, const RunValue& element, Outstanding& outstanding);
  /// Only unless it is empty.
  [[nodiscard]] ValueRef result() const;
  /// The result of no iteration, had each given such an element.
  [[nodiscard]] ValueRef empty_result(DType dtype, const Dims& element) const;

 private:
  /// The figures, with `figure` put in before `place`.
  static Dims with_axis(const Dims& figures, std::size_t place, std::int64_t figure);

  std::int64_t axis_;
  bool is_reversed_;
  std::optional<std::int64_t> count_;
  Dims element_;
  /// The iterations are its first axis.
  AnyTensor rows_;
  std::int64_t size_ = 0;
};

}  // namespace cuactor::detail::ir
