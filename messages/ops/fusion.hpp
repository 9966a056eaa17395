#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include <cuactor/kernels/common/padding.hpp>
#include <cuactor/kernels/fusion/parameters.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

namespace detail {
class FusionBuilder;
}

/// The most nodes that a fusion can have, its inputs and outputs included.
inline constexpr std::size_t max_fusion_nodes = 64;

/// The result of a node. It serves the fusion that made it, and copies made of that since.
class FusionValue {
 public:
  /// No value. This is how an optional operand is left out.
  FusionValue() = default;

  [[nodiscard]] bool is_set() const { return identity_ != 0; }

 private:
  friend detail::FusionBuilder;
  explicit FusionValue(std::uint64_t identity) : identity_(identity) {}

  std::uint64_t identity_ = 0;
};

/// As in `ConvForward`.
struct FusionConvolution {
  Padding padding{};
  Dims stride{};
  Dims dilation{};
  std::int64_t groups = 1;
};

/// As in `LayerNormForward` and `RmsNormForward`.
struct FusionNorm {
  FusionValue scale{};
  FusionValue bias{};
  std::int64_t axes = 1;
  double epsilon = 1e-5;
};

/// As in `GroupNormForward`.
struct FusionGroupNorm {
  FusionValue scale{};
  FusionValue bias{};
  std::int64_t groups = 1;
  double epsilon = 1e-5;
};

/// As in `ReduceSum`.
struct FusionSum {
  Dims axes{};
  bool keep_axes = false;
};

namespace detail {

extern const RequestKind fusion_kind;

/// The calls of `Fusion<T>` that do not depend on `T`. Each but `shape` adds a node.
class FusionBuilder {
 public:
  FusionValue convolution(FusionValue x, FusionValue w, const FusionConvolution& options = {});
  /// As `Matmul`.
  FusionValue matmul(FusionValue a, FusionValue b);
  FusionValue layer_norm(FusionValue x, const FusionNorm& options = {});
  FusionValue rms_norm(FusionValue x, const FusionNorm& options = {});
  FusionValue group_norm(FusionValue x, const FusionGroupNorm& options = {});
  /// These three broadcast as `Add` does, so a convolution's bias is [K, 1, 1].
  FusionValue add(FusionValue a, FusionValue b);
  FusionValue subtract(FusionValue a, FusionValue b);
  FusionValue multiply(FusionValue a, FusionValue b);
  /// x times a number. Each new factor builds a plan.
  FusionValue scale(FusionValue x, double factor);
  FusionValue activation(FusionValue x, Activation function, const ActivationOptions& options = {});
  /// As `Unary` and `Binary`, for the operations that take floating types. Each new number builds a
  /// plan.
  FusionValue unary(UnaryOp op, FusionValue x);
  FusionValue binary(BinaryOp op, FusionValue a, FusionValue b);
  FusionValue binary(BinaryOp op, FusionValue a, Scalar b);
  FusionValue binary(BinaryOp op, Scalar a, FusionValue b);
  FusionValue sum(FusionValue x, const FusionSum& options = {});

  /// The value's shape, or the fusion's first mistake if that came no later than the value.
  [[nodiscard]] Result<Dims> shape(FusionValue value) const;

 protected:
  FusionValue add_tensor(FusionOperation operation, TensorRef tensor,
                         std::optional<FusionValue> value);

 private:
  friend Future<void> submit_fusion(SubmitQueue& queue, const RequestKind& kind,
                                    FusionBuilder& fusion);

  /// Nothing stands for an operand that is left out, or is a number.
  using Operands = std::initializer_list<std::optional<FusionValue>>;

  FusionValue add_node(FusionNode node, Operands operands);
  Result<void> complete(FusionNode& node, Operands operands) const;
  [[nodiscard]] Result<std::size_t> find(FusionValue value, const char* name) const;

  /// Those before the first mistake.
  std::vector<FusionNode> nodes_;
  /// Of every node.
  std::vector<std::uint64_t> identities_;
  /// Of every input and output, so that a refusal can mark all outputs.
  std::vector<std::pair<Role, TensorRef>> tensors_;
  std::optional<Error> mistake_;
};

Future<void> submit_fusion(SubmitQueue& queue, const RequestKind& kind, FusionBuilder& fusion);

}  // namespace detail

/// A small graph of operations that is sent as one request. Its nodes are numbered from 0 in the
/// order of the calls, and a mistake in one is reported when the fusion is sent.
///
///     Fusion<Half> f;
///     const FusionValue product = f.matmul(f.input(a), f.input(b));
///     f.output(f.activation(f.add(product, f.input(bias)), Activation::gelu), y);
///     gpu.send(f);
///
/// An intermediate value is either rounded to `T` or kept in f32, depending on the route. Like a
/// container, a fusion can be copied and sent from many threads while none changes it.
template <FloatingOrAny T>
class Fusion : public detail::FusionBuilder {
 public:
  /// The tensor's elements as they are before the fusion runs. It may have any strides.
  FusionValue input(Tensor<T> tensor) {
    return add_tensor(detail::FusionOperation::input, std::move(detail::Tensors::ref(tensor)),
                      std::nullopt);
  }

  /// Writes the value to a tensor of its shape. That may be the very same view as an input, and
  /// must not overlap another input or output otherwise.
  void output(FusionValue value, Tensor<T> tensor) {
    add_tensor(detail::FusionOperation::output, std::move(detail::Tensors::ref(tensor)), value);
  }
};

namespace detail {

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, Fusion<T>& request) {
  return submit_fusion(queue, fusion_kind, request);
}

}  // namespace detail
}  // namespace cuactor
