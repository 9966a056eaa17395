#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include <cuactor/actors/handles/handles.hpp>
#include <cuactor/service/batcher.hpp>
#include <cuactor/service/batching/batch.hpp>
#include <cuactor/service/batching/rows.hpp>

namespace cuactor::detail {

/// What a batcher's graphs are made from, in every generation.
struct BatchRecipe {
  /// That of the largest batch.
  Dims shape;
  DType dtype;
  /// Ascending.
  std::vector<std::size_t> buckets;
  Client compute;
  Client uploads;
};

/// A batcher's side of one generation of the device. Inputs are uploaded to a staging tensor on a
/// stream of their own, and a batch begins with a copy from there to the tensor that all graphs
/// read. So the runtime's ordering lets the next uploads run beside the graph. For one thread.
class BatchGraphs {
 public:
  struct Run {
    Future<Replay> replayed;
    Future<void> downloaded;
    /// It is this batch's until `give_back`.
    PinnedRow outputs;
  };
  explicit BatchGraphs(BatchRecipe recipe) : recipe_(std::move(recipe)) {}

  /// Once. It waits for the device.
  Result<void> build(const BatcherHandle::Model& model);

  /// Of one row.
  [[nodiscard]] std::size_t output_count() const;
  [[nodiscard]] std::size_t output_bytes() const {
    return output_count() * size_of(buckets_.front().outputs.dtype);
  }

  /// Fills the next batch's rows [begin, end) from `first` and the pinned rows after it.
  void upload(const PinnedRow& first, std::size_t begin, std::size_t end);

  /// Runs the first `count` rows. A failure of any step reaches the graph through its marks. At
  /// most `batch_depth` runs may have their outputs.
  Run launch(std::size_t count);
  void give_back(PinnedRow outputs) { free_outputs_.push_back(std::move(outputs)); }

 private:
  struct Bucket {
    std::size_t size;
    Graph graph;
    TensorRef outputs;
  };
  static TensorRef rows_of(const TensorRef& tensor, std::size_t begin, std::size_t end) {
    return tensor.slice(0, static_cast<std::int64_t>(begin), static_cast<std::int64_t>(end), 1);
  }
  [[nodiscard]] StreamRecord& compute() const { return Handles::record(recipe_.compute); }

  Result<void> add_bucket(std::size_t size, const BatcherHandle::Model& model);

  BatchRecipe recipe_;
  TensorRef staging_;
  TensorRef batch_;
  std::vector<Bucket> buckets_;
  std::vector<PinnedRow> free_outputs_;
};

}  // namespace cuactor::detail
