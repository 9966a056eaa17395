#pragma once

// For 16 bits, cuBLASLt's fast kernels need an N and rows of y that are multiples of 16 bytes. With
// an odd N, such as a vocabulary of 50,257, it is several times slower. So the last few columns get
// a call of their own, and the others go through an aligned copy of y.

#include <memory>

#include <cuactor/kernels/matmul/product.hpp>

namespace cuactor::detail {

inline constexpr const char* odd_columns_route = "cuBLASLt, last columns apart";

/// Whether N is odd, and the product is large enough to repay the second call and the copy.
bool has_odd_columns(const Product& product);
Result<std::unique_ptr<Plan>> build_odd_columns_plan(Context& context, const Product& product);

}  // namespace cuactor::detail
