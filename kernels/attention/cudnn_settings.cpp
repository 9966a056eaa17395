#include <cuactor/base/status.hpp>
#include <cuactor/kernels/attention/cudnn_settings.hpp>

namespace cuactor::detail::attention {
namespace {

/// Some kernels put the batch and the heads on a grid's short axes, and positions in floats.
constexpr std::int64_t most_heads = 65535;
constexpr std::int64_t most_positions = 1 << 23;
constexpr std::int64_t largest_head = 256;
constexpr double most_expanded_bias = 1 << 27;
constexpr std::int64_t key_tile = 128;

Error refusal(const char* reason) {
  return {ErrorCode::unsupported, reason};
}

double elements(std::int64_t a, std::int64_t b, std::int64_t c, std::int64_t d) {
  return static_cast<double>(a) * static_cast<double>(b) * static_cast<double>(c) *
         static_cast<double>(d);
}

Result<void> check_sizes(const Problem& p) {
  const std::int64_t head = padded(p.q.columns());
  const std::int64_t value = padded(p.v.columns());
  const std::int64_t wider = std::max(head, value);
  if (p.is_empty()) {
    return refusal("a tensor is empty");
  }
  if (wider > largest_head) {
    return refusal("a head is wider than 256");
  }
  if (std::max(p.batches, p.heads) > most_heads || std::max(p.queries, p.keys) > most_positions ||
      elements(p.batches, p.heads, p.queries, wider) > INT32_MAX ||
      elements(p.batches, p.backward ? p.heads : p.key_heads, p.keys, wider) > INT32_MAX) {
    return refusal("a tensor is too large for 32-bit indices");
  }
  if (p.backward && std::min(p.queries, p.keys) == 1) {
    return refusal("its backward pass needs two queries and two keys");
  }
  if (p.backward && wider > 128 && head != value && (head != 192 || value != 128)) {
    return refusal("its backward pass is unreliable with these unequal head sizes");
  }
  return {};
}

Result<void> check_bias(const Problem& p) {
  const Dims shape = cudnn_bias_shape(p);
  const double size = elements(shape[0], shape[1], p.queries, padded(p.keys));
  const bool expands = shape != Dims(p.bias.shape) && shape != Dims(p.boolean_mask.shape);
  if (size > (expands ? most_expanded_bias : INT32_MAX)) {
    return refusal("the bias or boolean mask is too large, at one element for each query and key");
  }
  return {};
}

CudnnSettings simplest_mask(const Problem& p, bool has_lengths) {
  CudnnSettings settings;
  const bool from_end = p.given.anchor == Anchor::bottom_right;
  if (p.given.before < (from_end ? p.keys : p.queries) - 1) {
    settings.before = static_cast<int>(p.given.before);
  }
  if (p.given.after < (from_end ? p.queries : p.keys) - 1) {
    settings.after = static_cast<int>(p.given.after);
  }
  settings.bottom_right =
      from_end && (settings.before || settings.after) && (has_lengths || p.queries != p.keys);
  return settings;
}

}  // namespace

Result<CudnnSettings> cudnn_settings(const Arguments& arguments, std::size_t version) {
  const Problem p(arguments);
  const bool has_bias = is_given(arguments, Slot::bias) || is_given(arguments, Slot::boolean_mask);
  const bool has_lengths = arguments.tensors[Slot::query_lengths].present ||
                           arguments.tensors[Slot::key_lengths].present;
  if (p.q.dtype != DType::f16 && p.q.dtype != DType::bf16) {
    return refusal("it takes only f16 and bf16");
  }
  if (p.given.soft_cap != 0) {
    return refusal("only our own kernels apply a soft cap");
  }
  // It takes a row's maximum before it scales the row.
  if (p.given.scale < 1e-30 || p.given.scale > 1e30) {
    return refusal("it needs a positive scale that a float holds");
  }
  CUACTOR_TRY(check_sizes(p));
  if (has_bias) {
    CUACTOR_TRY(check_bias(p));
  }
  const Band whole = p.band_for(p.queries, p.keys);
  if (!has_lengths && !whole.has_no_empty_row()) {
    return refusal("the mask leaves a query without keys");
  }

  CudnnSettings settings = simplest_mask(p, has_lengths);
  // Without lengths, its backward pass gives a score of 0 to the keys that fill its last tile.
  settings.lengths = has_lengths || (p.backward && p.keys % key_tile != 0);
  settings.repairs =
      settings.lengths || has_bias || (p.backward && whole.keys_of({0, p.queries}).size() < p.keys);
  if (p.queries == 1 && (settings.before || settings.after)) {
    return refusal("its kernels for one query are unreliable with a mask");
  }
  if (settings.before && version == 91400 && p.keys > 1024 &&
      (settings.lengths || settings.after != 0)) {
    return refusal("version 9.14.0 is unreliable with this window over more than 1024 keys");
  }
  return settings;
}

Dims cudnn_bias_shape(const Problem& problem) {
  const auto& bias = problem.bias.shape;
  const auto& mask = problem.boolean_mask.shape;
  return {std::max(bias[0], mask[0]), std::max(bias[1], mask[1]), problem.queries, problem.keys};
}

std::optional<Layout> direct_layout(const TensorView& tensor) {
  const std::int64_t columns = tensor.shape[3];
  if (tensor.alignment() < 16 || tensor.strides[3] != 1 || columns % cudnn_multiple != 0 ||
      tensor.extent() > INT32_MAX) {
    return std::nullopt;
  }
  Layout layout{tensor.shape, tensor.strides};
  // The stride of an axis of size one means nothing to us, but cuDNN checks it.
  std::int64_t spanned = columns;
  for (std::size_t axis = 3; axis-- > 0;) {
    std::int64_t& stride = layout.strides[axis];
    if (layout.shape[axis] == 1) {
      stride = spanned;
    } else if (stride % cudnn_multiple != 0 || stride < columns) {
      return std::nullopt;
    }
    spanned = std::max(spanned, stride * layout.shape[axis]);
  }
  return layout;
}

}  // namespace cuactor::detail::attention
