#include <algorithm>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/ops/copy.hpp>
#include <cuactor/messages/request/request_kind.hpp>
#include <cuactor/messages/tensor/storage.hpp>
#include <cuactor/service/batching/graphs.hpp>

namespace cuactor::detail {

Result<void> BatchGraphs::build(const BatcherHandle::Model& model) {
  for (TensorRef* tensor : {&staging_, &batch_}) {
    *tensor = submit_alloc(compute(), recipe_.dtype, recipe_.shape, Format::row_major, false);
    CUACTOR_TRY(tensor->ready().get());
  }
  for (const std::size_t size : recipe_.buckets) {
    CUACTOR_TRY(add_bucket(size, model));
  }
  for (PinnedRow& outputs : outputs_) {
    Result<Pinned> block = compute().device().take_pinned(buckets_.back().size * output_bytes());
    CUACTOR_TRY(block);
    outputs.block = std::move(*block);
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
  const PinnedRow& outputs = outputs_[launched_++ % depth];
  TensorRef answers = rows_of(bucket.outputs, 0, count);
  return {.replayed = recipe_.compute.send(bucket.graph),
          .downloaded = transfer_rows(compute(), {{"source", Access::read}, &answers}, outputs),
          .outputs = outputs,
          .bucket = bucket.size};
}

Result<void> BatchGraphs::add_bucket(std::size_t size, const BatcherHandle::Model& model) {
  TensorRef outputs;
  const auto record = [&](const Recorder& to) { outputs = model(to, rows_of(batch_, 0, size)); };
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
