#pragma once

#include <memory>
#include <vector>

#include <cuactor/models/batching/model_batcher.hpp>

namespace cuactor::detail::ir {

/// As `Model::warm_up`. It runs the model once, and with `is_thorough` also records a graph for
/// each size and length that batches will have.
Future<void> warm_up(std::shared_ptr<ModelBatcher> model, std::vector<InputShape> given,
                     bool is_thorough);

}  // namespace cuactor::detail::ir
