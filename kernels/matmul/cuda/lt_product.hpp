#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <cublasLt.h>

#include <cuactor/device/cuda/cuda_stream.hpp>
#include <cuactor/device/cuda/owned.hpp>
#include <cuactor/kernels/matmul/product.hpp>

namespace cuactor::detail {

/// The alignment, up to 16 bytes, that every matrix of the batch has.
std::uint32_t batch_alignment(const TensorView& view);

/// y = alpha a b + beta y + bias through cuBLASLt, with its descriptors and algorithm chosen once,
/// by the device's `PlanOptions`. y has a's dtype or its accumulator's, which is i32 for i8.
///
/// It leaves the activation to the caller: cuBLASLt does not say what its ReLU makes of NaN.
class LtProduct {
 public:
  /// The alignment that a bias must have. The heuristic cannot be told of any other.
  static constexpr std::size_t bias_alignment = 16;
  /// For i8, a and the transpose of b must be row-major, with K, N, their strides and their
  /// addresses all multiples of this.
  static constexpr std::int64_t int8_multiple = 16;

  /// y must be row-major to BLAS, and the bias aligned, without gaps and of y's dtype. Gives
  /// `unsupported` if cuBLASLt cannot address a or b, has no algorithm, would need too many calls,
  /// or may overflow i32. `relu` needs a bias, and the caller must try what it makes of NaN.
  static Result<LtProduct> make(Context& context, const Product& product, bool relu = false);

  [[nodiscard]] std::size_t workspace_bytes() const { return choice_.workspaceSize; }
  [[nodiscard]] std::int64_t calls() const { return calls_.count(); }
  /// For `Plan::passed_over`. Empty unless the algorithms were timed.
  [[nodiscard]] const std::vector<std::string>& timing_notes() const { return timing_notes_; }

  /// `product` is the one that this was made for, at addresses that are aligned alike. It need
  /// not be `simplified`. `addend` is laid out as y, and is what beta scales in its place.
  Result<void> run(CudaStream& stream, const Product& product, void* workspace,
                   void* addend = nullptr);

 private:
  using Matrix = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;
  using Algorithms = std::vector<cublasLtMatmulHeuristicResult_t>;

  explicit LtProduct(const OffsetCalculator<3>& calls) : calls_(calls) {}

  Result<void> describe_operation(const Product& product, bool relu, bool allow_tf32);
  /// Those that cuBLASLt recommends, best first. There is at least one.
  Result<Algorithms> find_algorithms(CudaStream& stream, const Product& product,
                                     const PlanOptions& options);
  /// Runs each on scratch memory. If there is no room for that, the first is chosen.
  Result<void> choose_fastest(Context& context, const Product& product, bool relu,
                              const Algorithms& algorithms);
  Result<void> set_bias(const void* bias);

  /// One call covers one batch axis. These are the offsets along the others, in y, a and b.
  OffsetCalculator<3> calls_;
  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation_;
  Matrix a_;
  Matrix b_;
  Matrix y_;
  cublasLtMatmulHeuristicResult_t choice_{};
  std::vector<std::string> timing_notes_;
};

}  // namespace cuactor::detail
