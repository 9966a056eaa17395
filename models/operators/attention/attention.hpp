#pragma once

#include <cstddef>
#include <cstdint>

#include <cuactor/models/operators/composing.hpp>

namespace cuactor::detail::ir::layers {

/// Views an input of shape [batch, tokens, heads * size] as [batch, heads, tokens, size].
AnyTensor split_heads(OperatorCall& call, std::size_t index, std::int64_t heads);
/// The reverse. It is a view if each token's heads lie side by side.
AnyTensor merge_heads(OperatorCall& call, const AnyTensor& x);

void check_attention_node(const Node& node);
void lower_attention(OperatorCall& call);

void check_linear_attention(const Node& node);
void lower_linear_attention(OperatorCall& call);

}  // namespace cuactor::detail::ir::layers
