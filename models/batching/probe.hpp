#pragma once

#include <vector>

#include <cuactor/models/batching/model_batcher.hpp>

namespace cuactor::detail::ir {

/// Finds out ahead of the first run what can be known of a model's batching. It tries the proof of
/// independent rows, so that `why_not_batched` has its reason. Then it runs made-up inputs with and
/// without padding. If the answers agree, padding starts, and if they differ, this fails.
///
/// Axes that vary take their sizes from `given`, or are guessed. If the model refuses all guesses,
/// nothing is learnt, and no run is padded. It is slow, and waits for its runs.
Result<void> probe_batching(ModelBatcher& model, const std::vector<InputShape>& given);

/// Whether it is the device that has failed, and not the model that has refused its inputs.
bool is_device_failure(const Error& error);

}  // namespace cuactor::detail::ir
