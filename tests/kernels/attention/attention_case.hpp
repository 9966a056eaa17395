#pragma once

// Attention as a `Family`, with a plain reference for its forward pass. A case's lengths are
// parameters, and so are its mask's anchor, before and after.

#include <cuactor/messages/ops/attention.hpp>

#include "support/family.hpp"

namespace cuactor::test {

using Parameters = std::map<std::string, std::vector<double>>;

inline constexpr double top_left = static_cast<double>(Anchor::top_left);
inline constexpr double bottom_right = static_cast<double>(Anchor::bottom_right);

extern const Family attention;
/// The same on cuDNN wherever it can, since a GPU gives small forward passes to our own kernels.
extern const Family attention_on_cudnn;
/// The same on the backend's last route.
extern const Family attention_fallback;

struct AttentionSizes {
  std::int64_t batch, heads, key_heads, queries, keys, head_size, value_size;
};

/// Seeded values that every dtype holds exactly.
Array exact_array(Draws& draws, const Dims& shape);

/// What a bias or a boolean mask holds for a batch entry, head, query and key.
double broadcast_at(const Array& array, const Dims& score);

/// A forward case with seeded inputs, which saves its log-sum-exp.
OperationCase attention_case(Draws& draws, const AttentionSizes& sizes, Parameters parameters = {});

/// The forward case with the outputs that the formula gives in f64.
OperationCase with_reference(OperationCase forward);

/// The backward pass of a forward case, with a seeded dy, and dbias if there is a bias.
OperationCase backward_of(Draws& draws, const OperationCase& forward);

/// Overwrites the inputs' rows past their lengths.
void spoil_padding(OperationCase& given, double value);

/// Runs a case, and checks it against the values of its outputs.
void check_case(const Sender& sender, const OperationCase& given, DType dtype,
                Placement placement = Placement::row_major);

}  // namespace cuactor::test
