#pragma once

// The tensors of a product that cuBLASLt cannot take as they are get repacked copies in the
// workspace.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <cuactor/kernels/matmul/product.hpp>

namespace cuactor::detail {

/// What is repacked besides the tensors that must be. With `all`, every batch axis is written out
/// too, so that they merge into one.
enum class AlsoRepack : std::uint8_t { none, y, all };

class RepackedOperands {
 public:
  /// Gives `unsupported` if the copies take too much room.
  static Result<RepackedOperands> of(const Product& product, AlsoRepack also);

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
    /// Without gaps. Its matrices may be larger than the tensor's.
    TensorView stored;
    std::size_t start;

    [[nodiscard]] TensorView in(void* workspace) const;
  };

  Result<void> add(const char* name, TensorView Product::* tensor, const Product& product,
                   bool whole_batch);

  std::vector<Repacked> repacked_;
  std::size_t bytes_ = 0;
  bool keeps_sums_ = false;
};

}  // namespace cuactor::detail
