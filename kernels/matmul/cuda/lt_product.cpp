// cuBLASLt is column-major, and its bias runs down a column. A row-major y is its y' = b' a', so b
// is its A and a is its B throughout.

#include <algorithm>
#include <numeric>
#include <optional>

#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/check.hpp>
#include <cuactor/device/cuda/cuda_context.hpp>
#include <cuactor/kernels/epilogue/sums.hpp>
#include <cuactor/kernels/matmul/cuda/lt_product.hpp>

namespace cuactor::detail {
namespace {

constexpr std::int64_t max_calls = 64;
/// The most that a grid holds along z, where some of cuBLASLt's kernels put the batch.
constexpr std::int64_t max_batch = 65535;

cudaDataType_t data_type(DType dtype) {
  switch (dtype) {
    case DType::f64:
      return CUDA_R_64F;
    case DType::f16:
      return CUDA_R_16F;
    case DType::bf16:
      return CUDA_R_16BF;
    case DType::i8:
      return CUDA_R_8I;
    case DType::i32:
      return CUDA_R_32I;
    default:
      return CUDA_R_32F;
  }
}

/// The dtype of the sums, and of alpha and beta.
DType scale_dtype(const Product& product) {
  return size_of(product.y.dtype) < size_of(DType::f32) ? DType::f32 : product.y.dtype;
}

cublasComputeType_t compute_type(DType input, bool allow_tf32) {
  switch (input) {
    case DType::f64:
      return CUBLAS_COMPUTE_64F;
    case DType::i8:
      return CUBLAS_COMPUTE_32I;
    default:
      return input == DType::f32 && allow_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  }
}

void* element(const TensorView& view, std::int64_t offset) {
  return static_cast<std::byte*>(view.data) +
         (static_cast<std::size_t>(offset) * size_of(view.dtype));
}

template <class Value>
Result<void> set(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t name, Value value) {
  return check(cublasLtMatmulDescSetAttribute(operation, name, static_cast<const void*>(&value),
                                              sizeof(Value)),
               "cublasLtMatmulDescSetAttribute");
}

template <class Value>
Result<void> set(cublasLtMatrixLayout_t matrix, cublasLtMatrixLayoutAttribute_t name, Value value) {
  return check(cublasLtMatrixLayoutSetAttribute(matrix, name, &value, sizeof(Value)),
               "cublasLtMatrixLayoutSetAttribute");
}

bool is_transposed(const Layout& layout) {
  return !MatrixLayout::of(layout).leading();
}

template <class Matrix>
Result<void> describe_matrix(Matrix& owner, const TensorView& view,
                             std::optional<std::size_t> batch_axis) {
  const MatrixLayout matrix = MatrixLayout::of(view);
  const MatrixLayout stored = is_transposed(view) ? matrix.transposed() : matrix;
  const std::optional<std::int64_t> leading = stored.leading();
  if (!leading) {
    return failure(ErrorCode::unsupported, "a matrix has no leading dimension");
  }
  if (std::max(stored.rows, *leading) > INT32_MAX) {
    return failure(ErrorCode::unsupported, "a matrix has a size or stride past 32 bits");
  }
  cublasLtMatrixLayout_t layout = nullptr;
  CUACTOR_TRY(check(cublasLtMatrixLayoutCreate(&layout, data_type(view.dtype),
                                               static_cast<std::uint64_t>(stored.columns),
                                               static_cast<std::uint64_t>(stored.rows), *leading),
                    "cublasLtMatrixLayoutCreate"));
  owner.reset(layout);
  if (!batch_axis) {
    return {};
  }
  CUACTOR_TRY(set(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                  static_cast<std::int32_t>(view.shape[*batch_axis])));
  return set(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, view.strides[*batch_axis]);
}

/// The longest batch axis that one call can cover.
std::optional<std::size_t> choose_batch_axis(const Product& product) {
  std::optional<std::size_t> longest;
  for (std::size_t axis = 0; axis < product.batch_rank(); ++axis) {
    const std::int64_t size = product.y.shape[axis];
    if (size <= max_batch && (!longest || size > product.y.shape[*longest])) {
      longest = axis;
    }
  }
  return longest;
}

}  // namespace

std::uint32_t batch_alignment(const TensorView& view) {
  std::size_t alignment = view.alignment();
  for (std::size_t axis = 0; axis + 2 < view.rank(); ++axis) {
    alignment =
        std::gcd(alignment, static_cast<std::size_t>(view.strides[axis]) * size_of(view.dtype));
  }
  return static_cast<std::uint32_t>(alignment);
}

Result<LtProduct> LtProduct::make(Context& context, const Product& product, bool relu) {
  const std::int64_t depth = MatrixLayout::of(product.a).columns;
  if (product.y.dtype == DType::i32 && depth > max_i32_products) {
    return failure(ErrorCode::unsupported, "a sum of {} products may overflow i32", depth);
  }
  const std::optional<std::size_t> batch_axis = choose_batch_axis(product);
  Product rest = product;
  if (batch_axis) {
    rest.y.shape[*batch_axis] = 1;
  }
  LtProduct result(rest.batches());
  if (result.calls() > max_calls) {
    return failure(ErrorCode::unsupported, "the batch would take {} calls", result.calls());
  }
  CUACTOR_TRY(describe_matrix(result.a_, product.a, batch_axis));
  CUACTOR_TRY(describe_matrix(result.b_, product.b, batch_axis));
  CUACTOR_TRY(describe_matrix(result.y_, product.y, batch_axis));
  const PlanOptions& options = context.plan_options();
  CUACTOR_TRY(result.describe_operation(product, relu, options.allow_tf32));
  const Result<std::shared_ptr<CudaStream>> stream = as_cuda(context).borrow_build_stream();
  CUACTOR_TRY(stream);
  const Result<Algorithms> algorithms = result.find_algorithms(**stream, product, options);
  CUACTOR_TRY(algorithms);
  result.choice_ = algorithms->front();
  if (algorithms->size() > 1) {
    CUACTOR_TRY(result.choose_fastest(context, product, relu, *algorithms));
  }
  return result;
}

Result<void> LtProduct::describe_operation(const Product& product, bool relu, bool allow_tf32) {
  cublasLtMatmulDesc_t operation = nullptr;
  CUACTOR_TRY(check(cublasLtMatmulDescCreate(&operation, compute_type(product.a.dtype, allow_tf32),
                                             data_type(scale_dtype(product))),
                    "cublasLtMatmulDescCreate"));
  operation_.reset(operation);
  const auto transform = [](const Layout& layout) -> std::int32_t {
    return is_transposed(layout) ? CUBLAS_OP_T : CUBLAS_OP_N;
  };
  CUACTOR_TRY(set(operation, CUBLASLT_MATMUL_DESC_TRANSA, transform(product.b)));
  CUACTOR_TRY(set(operation, CUBLASLT_MATMUL_DESC_TRANSB, transform(product.a)));
  if (!product.bias.present) {
    return {};
  }
  CUACTOR_TRY(set(operation, CUBLASLT_MATMUL_DESC_EPILOGUE,
                  std::uint32_t{relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS}));
  // The heuristic sees an address with no better alignment than later ones are sure to have.
  return set_bias(reinterpret_cast<const void*>(bias_alignment));  // NOLINT(*-no-int-to-ptr)
}

Result<void> LtProduct::set_bias(const void* bias) {
  return set(operation_.get(), CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
}

Result<void> LtProduct::run(CudaStream& stream, const Product& product, void* workspace,
                            void* addend) {
  const Result<cublasLtHandle_t> handle = stream.libraries().cublas_lt();
  CUACTOR_TRY(handle);
  if (product.bias.present) {
    CUACTOR_TRY(set_bias(product.bias.data));
  }
  return visit_element(scale_dtype(product), [&]<class Scale>() -> Result<void> {
    const auto alpha = convert<Scale>(product.blend.alpha);
    const auto beta = convert<Scale>(product.blend.beta);
    for (std::int64_t call = 0; call < calls(); ++call) {
      const auto at = calls_.at(call);
      void* y = element(product.y, at[0]);
      const void* old = addend == nullptr ? y : element({{}, addend, product.y.dtype}, at[0]);
      CUACTOR_TRY(check(
          cublasLtMatmul(*handle, operation_.get(), &alpha, element(product.b, at[2]), b_.get(),
                         element(product.a, at[1]), a_.get(), &beta, old, y_.get(), y, y_.get(),
                         &choice_.algo, workspace, workspace_bytes(), stream.handle()),
          "cublasLtMatmul"));
    }
    return {};
  });
}

}  // namespace cuactor::detail
