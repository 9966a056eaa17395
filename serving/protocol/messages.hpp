#pragma once

// A model's status, as the protocol's messages.

#include <cuactor/serving/protocol/inference.pb.h>
#include <cuactor/serving/repository/repository.hpp>

namespace cuactor::detail::serving {

/// Without `versions`.
inference::ModelMetadataResponse metadata_message(const ModelStatus& model);
inference::ModelConfig config_message(const ModelStatus& model);
inference::ModelStatistics statistics_message(const ModelStatus& model);
inference::RepositoryIndexResponse::ModelIndex index_message(const ModelStatus& model);

}  // namespace cuactor::detail::serving
