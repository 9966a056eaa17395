#pragma once

// The tensors of a product that cuBLASLt cannot take as they are, or only slowly, get repacked
// copies in the workspace.

#include <cstddef>
#include <string>
#include <vector>

#include <cuactor/kernels/matmul/product.hpp>

namespace cuactor::detail {

class RepackedOperands {
 public:
  /// With `all`, every batch axis is written out, so that they merge into one. Gives `unsupported`
  /// if that takes too much room. Copies that are only for speed keep within `workspace_limit`.
  static Result<RepackedOperands> of(const Product& product, bool all, std::size_t workspace_limit);

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// Whether y's repacked copy gets the bare sums, in a wide dtype, for our own epilogue to finish.
  [[nodiscard]] bool keeps_sums() const { return keeps_sums_; }
  /// Those that are copied, as in "a, bias".
  [[nodiscard]] std::string names() const;

  /// What cuBLASLt computes. Without a workspace, repacked copies have no address and count as
  /// aligned.
  [[nodiscard]] Product apply(const Product& product, void* workspace) const;
  /// The bias for our own epilogue: the copy if there is one, and otherwise the product's.
  [[nodiscard]] TensorView bias(const Product& product, void* workspace) const;
  /// Enqueues the copies of the inputs.
  Result<void> load(DeviceStream& stream, const Product& product, void* workspace) const;

 private:
  struct Repacked {
    const char* name;
    TensorView Product::* tensor;
    /// The tensor's shape, or that shape with one matrix where the batch repeats it.
    Dims shape;
    /// Without gaps, unless its rows are aligned. Its matrices may be larger than the tensor's.
    TensorView stored;
    std::size_t start;

    [[nodiscard]] TensorView in(void* workspace) const;
  };

  Result<void> add(const char* name, TensorView Product::* tensor, const Product& product,
                   bool whole_batch);

  std::vector<Repacked> repacked_;
  std::size_t bytes_ = 0;
  bool keeps_sums_ = false;
  /// Whether the copies' rows are padded, so that each starts at a multiple of 16 bytes.
  bool aligns_rows_ = false;
};

}  // namespace cuactor::detail
