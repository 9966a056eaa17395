#include <algorithm>
#include <array>
#include <atomic>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/fusion/fusion.hpp>
#include <cuactor/messages/ops/convolution.hpp>
#include <cuactor/messages/ops/elementwise/checks.hpp>
#include <cuactor/messages/ops/fusion.hpp>
#include <cuactor/messages/ops/fusion_shapes.hpp>
#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/request/request_kind.hpp>
#include <cuactor/messages/tensor/overlap.hpp>
#include <cuactor/messages/tensor/shapes.hpp>

namespace cuactor::detail {
namespace {

using Operation = FusionOperation;

/// "node 12", in memory that outlives every request.
const char* label_of(std::size_t node) {
  static_assert(max_fusion_nodes <= 100);
  static constexpr auto labels = [] {
    std::array<std::array<char, 8>, max_fusion_nodes> all{};
    for (std::size_t index = 0; index < all.size(); ++index) {
      char* end = std::copy_n("node ", 5, all[index].data());
      if (index >= 10) {
        *end++ = static_cast<char>('0' + (index / 10));
      }
      *end = static_cast<char>('0' + (index % 10));
    }
    return all;
  }();
  return node < labels.size() ? labels[node].data() : "a node past the limit";
}

const char* operand_name(const FusionNode& node, std::size_t slot) {
  switch (node.operation) {
    case Operation::output:
      return "the value";
    case Operation::convolution:
      return slot == 0 ? "x" : "w";
    case Operation::norm:
      return std::array{"x", "scale", "bias"}.at(slot);
    case Operation::elementwise:
      return node.is_scale != 0 ? "x" : elementwise::input_name(node.formula.op.signature, slot);
    case Operation::sum:
      return "x";
    default:
      return slot == 0 ? "a" : "b";
  }
}

std::optional<FusionValue> value_if_set(FusionValue value) {
  return value.is_set() ? std::optional(value) : std::nullopt;
}

/// A fusion with a mistake. It fails its check, and is refused as any such request is.
class MistakenBox final : public VoidBox {
 public:
  MistakenBox(const RequestKind& kind, std::span<const Field> fields, const SubmitQueue& queue,
              Error mistake)
      : VoidBox(kind.name, fields, queue), mistake_(std::move(mistake)) {}

  [[nodiscard]] Result<void> check() const override { return mistake_; }
  [[nodiscard]] bool is_brief() const override { return true; }

 private:
  Result<Progress> enqueue(Launcher& /*launcher*/) override { return mistake_; }

  Error mistake_;
};

}  // namespace

// Each node is checked as it is added.
const RequestKind fusion_kind{.name = "Fusion", .check = nullptr, .kernel = &fusion_kernel};

FusionValue FusionBuilder::convolution(FusionValue x, FusionValue w,
                                       const FusionConvolution& options) {
  const Result<Dims> filter = shape(w);
  return add_node(
      {.operation = Operation::convolution,
       .convolution = conv_parameters(filter ? *filter : Dims{}, options.padding, options.stride,
                                      options.dilation, options.groups, Activation::identity, {})},
      {x, w});
}

FusionValue FusionBuilder::matmul(FusionValue a, FusionValue b) {
  return add_node({.operation = Operation::matmul}, {a, b});
}

FusionValue FusionBuilder::layer_norm(FusionValue x, const FusionNorm& options) {
  const NormParameters norm{.norm = Norm::layer, .axes = options.axes, .epsilon = options.epsilon};
  return add_node({.operation = Operation::norm, .norm = norm},
                  {x, value_if_set(options.scale), value_if_set(options.bias)});
}

FusionValue FusionBuilder::rms_norm(FusionValue x, const FusionNorm& options) {
  const NormParameters norm{.norm = Norm::rms, .axes = options.axes, .epsilon = options.epsilon};
  return add_node({.operation = Operation::norm, .norm = norm},
                  {x, value_if_set(options.scale), value_if_set(options.bias)});
}

FusionValue FusionBuilder::group_norm(FusionValue x, const FusionGroupNorm& options) {
  const NormParameters norm{
      .norm = Norm::group, .groups = options.groups, .epsilon = options.epsilon};
  return add_node({.operation = Operation::norm, .norm = norm},
                  {x, value_if_set(options.scale), value_if_set(options.bias)});
}

FusionValue FusionBuilder::add(FusionValue a, FusionValue b) {
  return binary(BinaryOp::add, a, b);
}

FusionValue FusionBuilder::subtract(FusionValue a, FusionValue b) {
  return binary(BinaryOp::subtract, a, b);
}

FusionValue FusionBuilder::multiply(FusionValue a, FusionValue b) {
  return binary(BinaryOp::multiply, a, b);
}

FusionValue FusionBuilder::scale(FusionValue x, double factor) {
  return add_node({.operation = Operation::elementwise,
                   .formula = {BinaryOp::multiply, {0, factor}},
                   .is_scale = 1},
                  {x});
}

FusionValue FusionBuilder::activation(FusionValue x, Activation function,
                                      const ActivationOptions& options) {
  const elementwise::Parameters formula{.op = elementwise::Signature::activation,
                                        .activation = {function, options}};
  return add_node({.operation = Operation::elementwise, .formula = formula}, {x});
}

FusionValue FusionBuilder::unary(UnaryOp op, FusionValue x) {
  return add_node({.operation = Operation::elementwise, .formula = {op}}, {x});
}

FusionValue FusionBuilder::binary(BinaryOp op, FusionValue a, FusionValue b) {
  return add_node({.operation = Operation::elementwise, .formula = {op}}, {a, b});
}

FusionValue FusionBuilder::binary(BinaryOp op, FusionValue a, Scalar b) {
  return add_node({.operation = Operation::elementwise, .formula = {op, {0, b}}}, {a});
}

FusionValue FusionBuilder::binary(BinaryOp op, Scalar a, FusionValue b) {
  return add_node({.operation = Operation::elementwise, .formula = {op, {a}}}, {std::nullopt, b});
}

FusionValue FusionBuilder::sum(FusionValue x, const FusionSum& options) {
  return add_node({.operation = Operation::sum, .sum = {options.axes, options.keep_axes ? 1 : 0}},
                  {x});
}

Result<Dims> FusionBuilder::shape(FusionValue value) const {
  const Result<std::size_t> node = find(value, "the value");
  if (node && *node < nodes_.size()) {
    return nodes_[*node].shape;
  }
  return within(fusion_kind.name, node ? *mistake_ : node.error());
}

FusionValue FusionBuilder::add_tensor(Operation operation, TensorRef tensor,
                                      std::optional<FusionValue> value) {
  const bool reads = operation == Operation::input;
  const Role role{.name = label_of(identities_.size()),
                  .access = reads ? Access::read : Access::write,
                  .in_place = reads,
                  .rule = DTypeRule::shared};
  tensors_.emplace_back(role, std::move(tensor));
  return add_node({.operation = operation, .tensor = tensors_.size() - 1}, {value});
}

FusionValue FusionBuilder::add_node(FusionNode node, Operands operands) {
  static std::atomic<std::uint64_t> last_identity{0};
  if (!mistake_) {
    if (const Result<void> completed = complete(node, operands)) {
      nodes_.push_back(node);
    } else {
      mistake_ =
          within(fmt::format("node {} ({})", nodes_.size(), name_of(node)), completed.error());
    }
  }
  identities_.push_back(last_identity.fetch_add(1, std::memory_order_relaxed) + 1);
  return FusionValue(identities_.back());
}

/// Checks the node, and gives it its operands and shape.
Result<void> FusionBuilder::complete(FusionNode& node, Operands operands) const {
  if (nodes_.size() == max_fusion_nodes) {
    return invalid("a fusion can have at most {} nodes", max_fusion_nodes);
  }
  for (std::size_t slot = 0; slot < operands.size(); ++slot) {
    if (const std::optional<FusionValue> value = std::data(operands)[slot]) {
      const Result<std::size_t> operand = find(*value, operand_name(node, slot));
      CUACTOR_TRY(operand);
      node.operands[slot] = *operand;
    }
  }
  if (node.tensor == FusionNode::none) {
    const TensorRef& input = tensors_.front().second;
    const Result<Dims> result = fusion_node_shape(node, nodes_, input);
    CUACTOR_TRY(result);
    CUACTOR_TRY(packed_layout(*result, Format::row_major, input.dtype));
    node.shape = *result;
    return {};
  }
  const TensorRef& tensor = tensors_.back().second;
  CUACTOR_TRY(check_usable("the tensor", tensor));
  node.shape = tensor.layout.shape;
  if (node.operation == Operation::output && node.shape != nodes_[node.operands[0]].shape) {
    return invalid("the tensor has shape {}, but the value of node {} has {}", node.shape,
                   node.operands[0], nodes_[node.operands[0]].shape);
  }
  return {};
}

Result<std::size_t> FusionBuilder::find(FusionValue value, const char* name) const {
  const auto found = std::ranges::lower_bound(identities_, value.identity_);
  if (found == identities_.end() || *found != value.identity_) {
    return invalid("{} {}", name, value.is_set() ? "belongs to another fusion" : "is not set");
  }
  return static_cast<std::size_t>(found - identities_.begin());
}

Future<void> submit_fusion(SubmitQueue& queue, const RequestKind& kind, FusionBuilder& fusion) {
  std::vector<Field> fields;
  fields.reserve(fusion.tensors_.size());
  for (auto& [role, tensor] : fusion.tensors_) {
    fields.push_back({role, &tensor});
  }
  bool has_output = false;
  for (FusionNode& node : fusion.nodes_) {
    if (node.operation == Operation::output) {
      has_output = true;
      const TensorRef& output = *fields[node.tensor].tensor;
      node.in_place = std::ranges::any_of(fields, [&](const Field& field) {
        return field.role.in_place && field.tensor->storage == output.storage &&
               is_same_view(field.tensor->layout, output.layout);
      });
    }
  }
  if (has_output && !fusion.mistake_) {
    return submit_call(queue, kind, std::span<const Field>(fields),
                       std::as_bytes(std::span(fusion.nodes_)));
  }
  auto box = std::make_unique<MistakenBox>(kind, fields, queue,
                                           fusion.mistake_.value_or(invalid("it has no output")));
  Future<void> future = box->future();
  dispatch(queue, std::move(box));
  return future;
}

}  // namespace cuactor::detail
