#pragma once

// What the checks of rotary embeddings and KV caches share. `name` is the field's, for a message.

#include <cstdint>

#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// How many pairs are rotated in each head of a tensor of that shape.
Result<std::int64_t> count_rotary_pairs(const char* name, const Dims& shape,
                                        std::int64_t rotated_size);
/// `own` is the dtype of what is rotated.
Result<void> check_rotary_tables(const TensorView& cos, const TensorView& sin, const char* name,
                                 DType own);
/// For tables that have a row for each position.
Result<void> check_rotary_table_shape(const Dims& cos, std::int64_t pairs);

/// `shape` must be `like`, which is that of the field `other`, in all axes but one.
Result<void> check_alike_but_for(std::size_t axis, const char* name, const Dims& shape,
                                 const char* other, const Dims& like);
Result<void> check_one_for_each_cache_row(const char* name, const TensorView& tensor,
                                          std::int64_t rows);

}  // namespace cuactor::detail
