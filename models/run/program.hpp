#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include <cuactor/models/model.hpp>
#include <cuactor/models/operators/table.hpp>
#include <cuactor/models/precision/precision.hpp>
#include <cuactor/models/run/segment_cache.hpp>
#include <cuactor/models/specialize/specializer.hpp>

namespace cuactor::detail::ir {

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
  /// The initializers that are not known on the host.
  [[nodiscard]] std::map<ValueId, TensorToLoad> weights() const;

  /// The segment that starts at that node. The first gives null unless it is cached. The second may
  /// be slow, and throws `Exception` if a node refuses its inputs.
  SegmentRef cached_segment(const Graph& graph, std::size_t start, const RunValues& live);
  SegmentRef segment(const Graph& graph, std::size_t start, const RunValues& live);

 private:
  void add_initializers(const Graph& graph);
  void add_initializer(ValueId id, bool is_host_input);
  [[nodiscard]] CachedSegment make_segment(const Graph& graph, std::size_t start,
                                           const RunValues& live) const;

  Stream stream_;
  ModelOptions options_;
  CustomOperators custom_;
  ModelFile file_;
  PrecisionPlan precision_;
  ValueMap initializers_;
  SegmentCache segments_;
};

}  // namespace cuactor::detail::ir
