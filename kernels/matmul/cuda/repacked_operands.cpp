#include <algorithm>
#include <cstdint>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/cudnn/repacking.hpp>
#include <cuactor/kernels/matmul/cuda/lt_product.hpp>
#include <cuactor/kernels/matmul/cuda/repacked_operands.hpp>

namespace cuactor::detail {
namespace {

constexpr std::size_t max_bytes = std::size_t{1} << 30U;
constexpr std::int64_t int8_multiple = LtProduct::int8_multiple;

/// Whether cuBLASLt's alpha a b + beta y + bias is the whole formula. With an alpha of zero, BLAS
/// skips the product and so its NaNs.
bool blas_can_blend(const Product& product) {
  const double alpha = product.blend.alpha;
  return product.activation.is_identity() && static_cast<float>(alpha) != 0 &&
         (alpha == 1 || !product.bias.present);
}

/// Whether tensor cores take these matrices of i8, as rows along K.
bool fits_int8(const TensorView& view, const MatrixLayout& matrix) {
  const std::optional<std::int64_t> leading = matrix.leading();
  return leading && *leading % int8_multiple == 0 && matrix.columns % int8_multiple == 0 &&
         batch_alignment(view) == int8_multiple;
}

DType sum_dtype(DType dtype) {
  if (dtype == DType::i8) {
    return DType::i32;
  }
  return dtype == DType::f64 ? DType::f64 : DType::f32;
}

}  // namespace

Result<RepackedOperands> RepackedOperands::of(const Product& product, AlsoRepack also) {
  const bool all = also == AlsoRepack::all;
  const bool int8 = product.y.dtype == DType::i8;
  const MatrixLayout a = MatrixLayout::of(product.a);
  const MatrixLayout b = MatrixLayout::of(product.b);
  const bool a_fits = int8 ? fits_int8(product.a, a) : a.suits_blas();
  const bool b_fits = int8 ? fits_int8(product.b, b.transposed()) && b.columns % int8_multiple == 0
                           : b.suits_blas();
  const bool y_fits = also == AlsoRepack::none && MatrixLayout::of(product.y).leading();
  const bool blends = product.blend.alpha != 1 || product.blend.beta != 0;

  // A bias must have y's dtype. In case no algorithm adds one to a wide y, the second try does not
  // ask for that.
  const bool widens_bias = product.bias.present && product.widens();

  RepackedOperands result;
  result.keeps_sums_ =
      int8 || (blends && !(y_fits && blas_can_blend(product))) || (all && widens_bias);
  if (all || !a_fits) {
    CUACTOR_TRY(result.add("a", &Product::a, product, all));
  }
  if (all || !b_fits) {
    CUACTOR_TRY(result.add("b", &Product::b, product, all));
  }
  if (result.keeps_sums_ || !y_fits) {
    CUACTOR_TRY(result.add("y", &Product::y, product, all));
  }
  const TensorView& bias = product.bias;
  if (widens_bias || (bias.present && !result.keeps_sums_ &&
                      (!bias.is_packed() || bias.alignment() < LtProduct::bias_alignment))) {
    CUACTOR_TRY(result.add("bias", &Product::bias, product, all));
  }
  return result;
}

Result<void> RepackedOperands::add(const char* name, TensorView Product::* tensor,
                                   const Product& product, bool whole_batch) {
  const TensorView& view = product.*tensor;
  const bool int8 = view.dtype == DType::i8;
  const bool holds_sums =
      tensor == &Product::y ? keeps_sums_ : tensor == &Product::bias && product.widens();
  const DType dtype = holds_sums ? sum_dtype(view.dtype) : view.dtype;
  Dims shape = view.shape;
  Layout stored = view.layout();
  std::size_t bytes = size_of(dtype);
  for (std::size_t axis = 0; axis < view.rank(); ++axis) {
    if (!whole_batch && axis + 2 < view.rank() && view.strides[axis] == 0) {
      shape[axis] = 1;
    }
    const bool is_k_or_n = axis + (tensor == &Product::b ? 2 : 1) >= view.rank();
    const std::size_t multiple = int8 && is_k_or_n ? int8_multiple : 1;
    const std::size_t size =
        (static_cast<std::size_t>(shape[axis]) + multiple - 1) / multiple * multiple;
    if (__builtin_mul_overflow(bytes, size, &bytes) || bytes > max_bytes - bytes_) {
      return failure(ErrorCode::unsupported, "{} is too large to repack", name);
    }
    stored.shape[axis] = static_cast<std::int64_t>(size);
  }
  if (int8 && tensor == &Product::b) {
    transpose(stored);
    stored = Layout::packed(stored.shape);
    transpose(stored);
  } else {
    stored = Layout::packed(stored.shape);
  }
  repacked_.push_back({name, tensor, shape, {stored, nullptr, dtype}, bytes_});
  bytes_ += aligned_size(bytes);
  return {};
}

TensorView RepackedOperands::Repacked::in(void* workspace) const {
  return {stored.layout(), workspace == nullptr ? nullptr : after(workspace, start), stored.dtype};
}

std::string RepackedOperands::names() const {
  std::string names;
  for (const Repacked& operand : repacked_) {
    if (operand.tensor != &Product::y || !keeps_sums_) {
      names += fmt::format("{}{}", names.empty() ? "" : ", ", operand.name);
    }
  }
  return names;
}

Product RepackedOperands::apply(const Product& product, void* workspace) const {
  Product result = product;
  for (const Repacked& operand : repacked_) {
    const Dims& whole = (product.*operand.tensor).shape;
    TensorView view = operand.in(workspace);
    for (std::size_t axis = 0; axis < view.rank(); ++axis) {
      if (whole[axis] != operand.shape[axis]) {
        view.shape[axis] = whole[axis];
        view.strides[axis] = 0;
      }
    }
    result.*operand.tensor = view;
  }
  if (keeps_sums_) {
    result.bias.present = false;
    result.blend = {};
  }
  return result;
}

TensorView RepackedOperands::bias(const Product& product, void* workspace) const {
  const auto copy = std::ranges::find(repacked_, &Product::bias, &Repacked::tensor);
  return copy == repacked_.end() ? product.bias : copy->in(workspace);
}

Result<void> RepackedOperands::load(DeviceStream& stream, const Product& product,
                                    void* workspace) const {
  for (const Repacked& operand : repacked_) {
    if (operand.tensor == &Product::y) {
      continue;
    }
    TensorView from = product.*operand.tensor;
    TensorView to = operand.in(workspace);
    if (to.shape != operand.shape) {
      CUACTOR_TRY(stream.zero(to.data, to.bytes()));
    }
    from.shape = operand.shape;
    to.shape = operand.shape;
    CUACTOR_TRY(enqueue_copy(stream, from, to));
  }
  return {};
}

}  // namespace cuactor::detail
