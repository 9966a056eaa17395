#pragma once

// A fusion as an `OperationCase`. Its operation is a list such as "p=matmul(a,b);y=activation(p)",
// in which the other names are inputs, and `same` gives a value a second name. A node's parameters
// are named as "y.function" is. The values that the case has among its outputs are written.

#include <cuactor/messages/ops/fusion.hpp>

#include "support/family.hpp"

namespace cuactor::test {

/// Sends the case's fusion as a request of this kind.
Future<void> send_fusion_as(const detail::RequestKind& kind, const Sender& sender,
                            const Call& call);
Future<void> send_fusion(const Sender& sender, const Call& call);
Future<PlanInfo> prepare_fusion(const Sender& sender, const Call& call);
/// Sends a request for each node instead. No output may be an input.
Future<void> send_nodes_separately(const Sender& sender, const Call& call);

/// Any nodes in any order. With `for_cudnn`, mostly what its engines take.
OperationCase draw_fusion(Draws& draws, bool for_cudnn);

}  // namespace cuactor::test
