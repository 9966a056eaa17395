#include <algorithm>
#include <utility>
#include <vector>

#include <cuactor/base/status.hpp>
#include <cuactor/models/batching/host_copies.hpp>
#include <cuactor/models/batching/stacking.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/service/batching/rows.hpp>

namespace cuactor::detail::ir {
namespace {

Dims resized_to_rows(Dims shape, std::size_t rows) {
  shape[0] = static_cast<std::int64_t>(rows);
  return shape;
}

/// The shape that an output would have had for that run alone.
Result<Dims> own_output_shape(const ModelOutputs& outputs, std::size_t index,
                              const Placement& placement) {
  const Dims whole = outputs[index].shape();
  Dims own = resized_to_rows(whole, placement.rows);
  if (placement.cuts == nullptr) {
    return own;
  }
  const OutputCuts& cuts = *placement.cuts;
  Dims expected = resized_to_rows(cuts.probed ? (*cuts.probed)[index] : whole,
                                  static_cast<std::size_t>(whole[0]));
  bool fits = expected.size() == whole.size();
  for (std::size_t axis = 0; axis < placement.lengths.size(); ++axis) {
    for (const AxisPlace& place : cuts.places[axis]) {
      fits = fits && (place.tensor != index || place.axis < whole.size());
      if (fits && place.tensor == index) {
        expected[place.axis] = placement.lengths[axis].padded;
        own[place.axis] = placement.lengths[axis].own;
      }
    }
  }
  if (!fits || whole != expected) {
    return invalid("the output {} has the shape {} after padding, which cannot be cut back",
                   printable_name(outputs.names()[index]), whole);
  }
  return own;
}

}  // namespace

std::size_t stacked_bytes(const BatchRules& rules, const Placement& first, std::size_t size) {
  std::size_t bytes = 0;
  for (std::size_t index = 0; index < first.shapes.size(); ++index) {
    bytes += byte_count(rules.session()->file().inputs[index].dtype,
                        resized_to_rows(first.shapes[index], size));
  }
  return bytes;
}

RunValues stack_inputs(const BatchRules& rules, const BatchInputs& runs, std::size_t size) {
  const ModelFile& file = rules.session()->file();
  const QueuedRun::Call& first = QueuedRun::call_of(runs.front());
  RunValues stacked;
  std::vector<CornerCopy> copies;
  for (std::size_t index = 0; index < file.inputs.size(); ++index) {
    const ValueId id = file.graph.inputs[index];
    const DType dtype = file.inputs[index].dtype;
    const Dims shape = resized_to_rows(first.placement->shapes[index], size);
    const std::size_t bytes = byte_count(dtype, shape);
    const std::optional<Pinned> pinned = pinned_if_large(rules.session()->device(), bytes);
    const std::shared_ptr<void> memory = pinned ? pinned->memory : uninitialized_bytes(bytes);
    auto* start = static_cast<std::byte*>(memory.get());
    stacked[id] = value_on_host(HostArray(dtype, shape, {start, bytes}, memory));
    stacked[id]->pinned_by = pinned ? pinned->allocator : nullptr;

    std::size_t row = 0;
    const auto append = [&](const QueuedRun::Call& call, std::size_t rows) {
      const HostArray& array = *call.inputs.at(id)->host;
      copies.push_back({.source = array.bytes().data(),
                        .source_shape = array.shape(),
                        .destination = start + (row * (bytes / size)),
                        .destination_shape = resized_to_rows(shape, rows),
                        .dtype = dtype,
                        .padding = &rules.padding().values[index]});
      row += rows;
    };
    for (const auto& run : runs) {
      append(QueuedRun::call_of(run), run->traits().rows);
    }
    while (row < size) {
      append(first, 1);
    }
  }
  copy_corners(std::move(copies));
  return stacked;
}

Result<void> split_outputs(const ModelOutputs& outputs, const BatchInputs& runs, std::size_t size) {
  std::vector<std::vector<HostArray>> parts(runs.size());
  std::vector<CornerCopy> copies;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const HostArray whole = outputs[index];
    if (whole.shape().empty() || std::cmp_not_equal(whole.shape()[0], size)) {
      return invalid(
          "the output {} has the shape {} for {} rows, so its first axis does not count them",
          printable_name(outputs.names()[index]), whole.shape(), size);
    }
    std::size_t row = 0;
    for (std::size_t run = 0; run < runs.size(); ++run) {
      const Placement& placement = *QueuedRun::call_of(runs[run]).placement;
      const Result<Dims> shape = own_output_shape(outputs, index, placement);
      CUACTOR_TRY(shape);
      const std::size_t bytes = byte_count(whole.dtype(), *shape);
      const std::shared_ptr<std::byte> memory = uninitialized_bytes(bytes);
      parts[run].emplace_back(whole.dtype(), *shape, std::span(memory.get(), bytes), memory);
      copies.push_back({.source = whole.bytes().data() + (row * (whole.bytes().size() / size)),
                        .source_shape = resized_to_rows(whole.shape(), placement.rows),
                        .destination = memory.get(),
                        .destination_shape = *shape,
                        .dtype = whole.dtype()});
      row += placement.rows;
    }
  }
  copy_corners(std::move(copies));
  for (std::size_t run = 0; run < runs.size(); ++run) {
    QueuedRun::call_of(runs[run]).result.on_host = {outputs.names(), std::move(parts[run])};
  }
  return {};
}

}  // namespace cuactor::detail::ir
