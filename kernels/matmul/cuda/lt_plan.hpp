#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include <cuactor/kernels/matmul/cuda/lt_product.hpp>
#include <cuactor/kernels/matmul/cuda/repacked_operands.hpp>

namespace cuactor::detail {

/// A matmul in cuBLASLt, with the copies before it and the epilogue after it.
class LtPlan final : public Plan {
 public:
  static Result<std::unique_ptr<LtPlan>> build(Context& context, const Product& product,
                                               AlsoRepack also);
  LtPlan(RepackedOperands repacked, LtProduct product, bool repacks_all);

  [[nodiscard]] std::string route() const override;
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return repacked_.bytes() + product_.workspace_bytes();
  }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    return multiply(stream, Product::of(arguments), workspace);
  }
  Result<void> multiply(DeviceStream& stream, const Product& given, void* workspace);

 private:
  RepackedOperands repacked_;
  LtProduct product_;
  bool repacks_all_;
};

}  // namespace cuactor::detail
