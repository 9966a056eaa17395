#include <algorithm>
#include <mutex>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/graph/graph_recording.hpp>
#include <cuactor/messages/ops/copy.hpp>
#include <cuactor/messages/request/request_kind.hpp>
#include <cuactor/messages/tensor/storage.hpp>
#include <cuactor/service/batching/graphs.hpp>

namespace cuactor::detail {
namespace {

/// A value that changes whenever a device or stream is sent a request on the buffer.
std::vector<std::uint64_t> latest_uses(Storage& storage) {
  AccessHistory& history = storage.history();
  const std::scoped_lock lock(history.mutex);
  std::vector<std::uint64_t> sequences{history.writer.sequence};
  for (const Position& reader : history.readers) {
    sequences.push_back(reader.sequence);
  }
  return sequences;
}

// The batch is an ordinary tensor, so nothing refuses a request on it that misses the Recorder. A
// model may also mean to do that, to warm up. But if it then records none, its answers are garbage.
TensorRef record_model(const BatcherHandle::Model& model, const Recorder& to,
                       const TensorRef& batch) {
  const std::vector<std::uint64_t> before = latest_uses(*batch.storage);
  TensorRef outputs = model(to, batch);
  if (GraphRecording& recording = GraphRecording::of(Senders::queue(to));
      !recording.uses(*batch.storage) && latest_uses(*batch.storage) != before) {
    recording.fail(
        invalid("the model's requests on its batch went to a device or stream, so the graph has "
                "none; send them to the Recorder that the model is given"));
  }
  return outputs;
}

}  // namespace

Result<void> BatchGraphs::build(const BatcherHandle::Model& model) {
  for (TensorRef* tensor : {&staging_, &batch_}) {
    *tensor = submit_alloc(compute(), recipe_.dtype, recipe_.shape, Format::row_major, false);
    CUACTOR_TRY(tensor->ready().get());
  }
  for (const std::size_t size : recipe_.buckets) {
    CUACTOR_TRY(add_bucket(size, model));
  }
  while (free_outputs_.size() < batch_depth) {
    Result<Pinned> block = compute().device().take_pinned(buckets_.back().size * output_bytes());
    CUACTOR_TRY(block);
    free_outputs_.push_back({std::move(*block)});
  }
  return {};
}

std::size_t BatchGraphs::output_count() const {
  return static_cast<std::size_t>(buckets_.front().outputs.layout.count()) / buckets_.front().size;
}

void BatchGraphs::upload(const PinnedRow& first, std::size_t begin, std::size_t end) {
  TensorRef destination = rows_of(staging_, begin, end);
  transfer_rows(Handles::record(recipe_.uploads), {{"destination", Access::write}, &destination},
                first);
}

BatchGraphs::Run BatchGraphs::launch(std::size_t count) {
  const Bucket& bucket = *std::ranges::lower_bound(buckets_, count, {}, &Bucket::size);
  TensorRef staged = rows_of(staging_, 0, count);
  TensorRef used = rows_of(batch_, 0, count);
  submit_call(
      compute(), copy_kind,
      {Field{{"source", Access::read}, &staged}, Field{{"destination", Access::write}, &used}});
  if (count < bucket.size) {
    TensorRef unused = rows_of(batch_, count, bucket.size);
    submit_call(compute(), fill_kind, {Field{{"destination", Access::write}, &unused}},
                FillParameters{});
  }
  const PinnedRow& outputs = free_outputs_.back();
  TensorRef answers = rows_of(bucket.outputs, 0, count);
  Run run{.replayed = recipe_.compute.send(bucket.graph),
          .downloaded = transfer_rows(compute(), {{"source", Access::read}, &answers}, outputs),
          .outputs = outputs};
  free_outputs_.pop_back();
  return run;
}

Result<void> BatchGraphs::add_bucket(std::size_t size, const BatcherHandle::Model& model) {
  TensorRef outputs;
  const auto record = [&](const Recorder& to) {
    outputs = record_model(model, to, rows_of(batch_, 0, size));
  };
  Result<Graph> graph = recipe_.compute.record_graph(record).get();
  CUACTOR_TRY(graph);
  CUACTOR_TRY(check_usable("the model's output", outputs));
  if (&outputs.storage->home() != &compute().home()) {
    return invalid("the model's output belongs to another device");
  }
  const Dims& shape = outputs.layout.shape;
  if (shape.empty() || std::cmp_not_equal(shape[0], size) || outputs.layout.count() == 0) {
    return invalid("the model gave shape {} for a batch of {}, but must give a row for each input",
                   shape, size);
  }
  if (!buckets_.empty()) {
    const Dims& first = buckets_.front().outputs.layout.shape;
    if (!std::equal(shape.begin() + 1, shape.end(), first.begin() + 1, first.end())) {
      return invalid("the model gave shape {} and then {}, but its rows must be alike", first,
                     shape);
    }
  }
  buckets_.push_back({size, std::move(*graph), std::move(outputs)});
  return {};
}

}  // namespace cuactor::detail
