#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include <cuactor/models/model.hpp>
#include <cuactor/models/operators/table.hpp>
#include <cuactor/models/precision/precision.hpp>
#include <cuactor/models/rewrite/context.hpp>
#include <cuactor/models/run/segment_cache.hpp>
#include <cuactor/models/specialize/specializer.hpp>
#include <cuactor/models/weights/tensor_loader.hpp>

namespace cuactor::detail::ir {

/// The initializers that are not known on the host.
struct WeightsToLoad {
  std::vector<JoinedTensors> buffers{};
  /// One for each part of each buffer.
  std::vector<ValueId> ids{};
};

/// The host's side of a model: its file, bound to operators, and the segments that were made of
/// that. It sends nothing. Thread-safe.
class Program {
 public:
  /// Throws `Exception` for a bad option, or a file that cannot run. The message has its name.
  Program(const Stream& stream, ModelFile file, ModelOptions options);

  [[nodiscard]] const Stream& stream() const { return stream_; }
  [[nodiscard]] const ModelOptions& options() const { return options_; }
  [[nodiscard]] const ModelFile& file() const { return file_; }
  /// Those that a node reads or a graph gives.
  [[nodiscard]] const ValueMap& initializers() const { return initializers_; }
  [[nodiscard]] WeightsToLoad weights() const;

  /// The segment that starts at that node. The first gives null unless it is cached. The second may
  /// be slow, and throws `Exception` if a node refuses its inputs.
  SegmentRef cached_segment(const Graph& graph, std::size_t start, const RunValues& live);
  SegmentRef segment(const Graph& graph, std::size_t start, const RunValues& live);

 private:
  void add_initializers(const Graph& graph);
  void add_initializer(ValueId id, bool is_host_input);
  /// Nothing for any value but an initializer that goes to the device.
  [[nodiscard]] std::optional<DType> loaded_dtype(ValueId id) const;
  [[nodiscard]] CachedSegment make_segment(const Graph& graph, std::size_t start,
                                           const RunValues& live) const;

  Stream stream_;
  ModelOptions options_;
  CustomOperators custom_;
  ModelFile file_;
  PrecisionPlan precision_;
  ValueMap initializers_;
  RewriteContext rewrite_context_;
  SegmentCache segments_;
};

}  // namespace cuactor::detail::ir
