#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <cuactor/cuactor.hpp>

#include "table.hpp"

namespace cuactor::bench::wide {

/// 32 bits that look random. workload.py has the same function, so that both sides make the same
/// inputs and look at the same places of the outputs without exchanging either.
std::uint32_t hash_of(std::string_view name, std::int64_t index);

/// How an input is filled: evenly from [low, high), rounded down for an integer dtype.
struct Values {
  double low = -2;
  double high = 2;
  /// Left out, each is the row's.
  std::optional<DType> dtype{};
  std::optional<Format> format{};
};

/// Our side of one row. Its family's function makes the inputs, and names the requests to time.
class Workload {
 public:
  /// One of the requests that make up a call.
  struct Step {
    std::function<void(const Sender&)> send;
    Future<PlanInfo> plan;
  };

  Workload(Row given, const Stream& stream)
      : row(std::move(given)), gpu(stream), dtype(dtype_named(row.dtype)) {}

  /// Its values follow from the name and each element's row-major index.
  [[nodiscard]] AnyTensor input(std::string_view name, const Dims& shape,
                                const Values& values = {}) const;
  /// The input whose shape is the setting of that name.
  [[nodiscard]] AnyTensor input(const std::string& name) const {
    return input(name, row.dims(name));
  }
  /// An input so small that sums of `terms` products with it stay near 1.
  [[nodiscard]] AnyTensor weights(std::string_view name, const Dims& shape,
                                  std::int64_t terms) const;
  /// An input of i64 from [0, size).
  [[nodiscard]] AnyTensor indices(const Dims& shape, std::int64_t size) const;
  /// Adds an output with the shape, the dtype and the strides of a tensor without gaps.
  AnyTensor output_like(const AnyTensor& tensor);

  /// The dtype of saved statistics.
  [[nodiscard]] DType statistic() const { return dtype == DType::f64 ? dtype : DType::f32; }
  [[nodiscard]] bool is_forward() const { return row.direction == "forward"; }
  /// The one that the setting `activation` names.
  [[nodiscard]] Activation activation() const;

  /// Adds a request, whose outputs are set, to each call.
  template <Request R>
  void time(const R& request) {
    steps.push_back({[request](const Sender& to) { to.send(request); }, gpu.prepare(request)});
  }

  /// The same for a request that lacks its `y`, which becomes an output.
  template <Request R>
  void time_y(R request, const OutputOptions& options = {}) {
    request.y = gpu.compute(request, options);
    outputs.emplace_back(request.y);
    time(request);
  }

  Row row;
  Stream gpu;
  DType dtype;
  std::vector<Step> steps;
  /// What the steps write, in the order of PyTorch's side.
  std::vector<AnyTensor> outputs;
  /// If set, it computes from the outputs what is compared in their place.
  std::function<std::vector<AnyTensor>()> compared;

 private:
  [[nodiscard]] Format format_for(const Dims& shape) const;
};

}  // namespace cuactor::bench::wide
