#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include <cuactor/base/printable.hpp>
#include <cuactor/serving/protocol/messages.hpp>
#include <cuactor/serving/protocol/tensors.hpp>

namespace cuactor::detail::serving {
namespace {

/// The protocol wants a framework and a file format.
constexpr const char* platform_name = "cuactor_onnx";

/// The protocol has no way to say that the rank is unknown, so that shows as one axis that varies.
std::vector<std::int64_t> protocol_shape(const TensorInfo& tensor) {
  std::vector<std::int64_t> shape;
  for (const Axis& axis : tensor.axes.value_or(std::vector<Axis>(1))) {
    shape.push_back(axis.size.value_or(-1));
  }
  return shape;
}

void describe(const TensorInfo& tensor, inference::ModelMetadataResponse::TensorMetadata* message) {
  message->set_name(tensor.name);
  message->set_datatype(std::string(datatype_name(tensor.dtype)));
  for (const std::int64_t size : protocol_shape(tensor)) {
    message->add_shape(size);
  }
}

template <class InputOrOutput>
void configure(const TensorInfo& tensor, bool is_batched, InputOrOutput* message) {
  inference::DataType type = inference::TYPE_INVALID;
  inference::DataType_Parse("TYPE_" + std::string(datatype_name(tensor.dtype)), &type);
  message->set_name(tensor.name);
  message->set_data_type(type);
  const std::vector<std::int64_t> shape = protocol_shape(tensor);
  for (std::size_t axis = is_batched ? 1 : 0; axis < shape.size(); ++axis) {
    message->add_dims(shape[axis]);
  }
}

void set_duration(inference::StatisticDuration* message, std::uint64_t count,
                  std::chrono::nanoseconds time) {
  message->set_count(count);
  message->set_ns(static_cast<std::uint64_t>(time.count()));
}

/// Copies overlap the work of other batches, so all of a batch's time counts as inference.
template <class Message>
void set_compute(Message* message, std::uint64_t count, std::chrono::nanoseconds time) {
  set_duration(message->mutable_compute_input(), count, {});
  set_duration(message->mutable_compute_infer(), count, time);
  set_duration(message->mutable_compute_output(), count, {});
}

const char* protocol_state(ModelState state) {
  switch (state) {
    case ModelState::ready:
      return "READY";
    case ModelState::loading:
      return "LOADING";
    case ModelState::unloading:
      return "UNLOADING";
    default:
      return "UNAVAILABLE";
  }
}

}  // namespace

inference::ModelMetadataResponse metadata_message(const ModelStatus& model) {
  inference::ModelMetadataResponse message;
  message.set_name(model.name);
  message.set_platform(platform_name);
  for (const TensorInfo& input : model.inputs) {
    describe(input, message.add_inputs());
  }
  for (const TensorInfo& output : model.outputs) {
    describe(output, message.add_outputs());
  }
  return message;
}

inference::ModelConfig config_message(const ModelStatus& model) {
  const ModelOptions& options = model.settings.options;
  const bool is_batched = !model.why_not_batched;
  inference::ModelConfig message;
  message.set_name(model.name);
  message.set_platform(platform_name);
  message.set_backend("cuactor");
  for (const TensorInfo& input : model.inputs) {
    configure(input, is_batched, message.add_input());
  }
  for (const TensorInfo& output : model.outputs) {
    configure(output, is_batched, message.add_output());
  }
  if (is_batched) {
    message.set_max_batch_size(static_cast<std::int32_t>(options.batching.max_batch));
    inference::ModelDynamicBatching* batching = message.mutable_dynamic_batching();
    for (const std::size_t rows : options.batching.buckets) {
      batching->add_preferred_batch_size(static_cast<std::int32_t>(rows));
    }
    batching->set_max_queue_delay_microseconds(
        static_cast<std::uint64_t>(options.batching.max_delay.count()));
    batching->mutable_default_queue_policy()->set_max_queue_size(static_cast<std::uint32_t>(
        std::min<std::size_t>(options.most_waiting, std::numeric_limits<std::uint32_t>::max())));
  }
  return message;
}

inference::ModelStatistics statistics_message(const ModelStatus& model) {
  const ModelStatistics& counted = model.statistics;
  inference::ModelStatistics message;
  message.set_name(model.name);
  message.set_version(std::to_string(model.version));
  if (model.last_run) {
    message.set_last_inference(static_cast<std::uint64_t>(model.last_run->time_since_epoch() /
                                                          std::chrono::milliseconds(1)));
  }
  message.set_inference_count(counted.rows);
  message.set_execution_count(counted.batches);

  inference::InferStatistics* runs = message.mutable_inference_stats();
  set_duration(runs->mutable_success(), model.succeeded.count, model.succeeded.time);
  set_duration(runs->mutable_fail(), model.failed.count, model.failed.time);
  set_duration(runs->mutable_queue(), counted.runs, counted.queue_time);
  set_compute(runs, counted.runs, counted.run_time);
  set_duration(runs->mutable_cache_hit(), 0, {});
  set_duration(runs->mutable_cache_miss(), 0, {});

  for (const BatchCount& size : counted.by_size) {
    inference::InferBatchStatistics* batches = message.add_batch_stats();
    batches->set_batch_size(size.rows);
    set_compute(batches, size.batches, size.time);
  }
  inference::MemoryUsage* memory = message.add_memory_usage();
  memory->set_type("GPU");
  memory->set_byte_size(model.memory_bytes);
  return message;
}

inference::RepositoryIndexResponse::ModelIndex index_message(const ModelStatus& model) {
  inference::RepositoryIndexResponse::ModelIndex message;
  message.set_name(model.name);
  message.set_version(std::to_string(model.version));
  message.set_state(protocol_state(model.state));
  if (model.error) {
    message.set_reason(printable_message(model.error->message));
  }
  return message;
}

}  // namespace cuactor::detail::serving
