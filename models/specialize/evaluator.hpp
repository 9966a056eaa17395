#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <cuactor/messages/sender.hpp>
#include <cuactor/models/ir/host_array.hpp>
#include <cuactor/models/lowering/value.hpp>

namespace cuactor::detail::ir {

/// A sender that reaches no device, and so turns an operator's one function into its shape
/// inference and its constant folding as well.
///
/// It checks each request as a stream would. If the request's tensors are small and the values of
/// its inputs are known, it runs the mock's kernel at once. Otherwise the values of the outputs are
/// unknown from then on, and only their shapes count. One thread uses it at a time.
class Evaluator : public Sender {
 public:
  /// It accepts the tensors and kernels of that sender's device. A tensor is small if it has at
  /// most `most_elements`.
  explicit Evaluator(const Sender& device, std::int64_t most_elements = most_known_elements);

  [[nodiscard]] AnyTensor unknown(DType dtype, const Dims& shape) const;
  [[nodiscard]] AnyTensor known(const HostArray& values) const;
  /// Nothing if they are unknown, or too many.
  [[nodiscard]] std::optional<HostArray> values_of(const AnyTensor& tensor) const;

  /// Throws the first error of a request since `clear`.
  void check() const;
  /// The names of the requests since `clear`, without allocations.
  [[nodiscard]] const std::vector<std::string>& requests() const;
  /// Forgets those two, and all values.
  void clear() const;

 private:
  class Queue;
  [[nodiscard]] Queue& state() const;
};

}  // namespace cuactor::detail::ir
