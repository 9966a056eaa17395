#pragma once

// Checks what a caller gives against what the file declares. Each throws `Exception`, with a
// message that says what was expected.

#include <string>
#include <vector>

#include <cuactor/models/model_io.hpp>
#include <cuactor/models/run/run_value.hpp>

namespace cuactor::detail::ir {

/// The values of the graph's inputs. Tensors must be of that stream's device.
RunValues checked_inputs(const ModelFile& file, const Sender& stream,
                         const std::vector<ModelInput>& inputs);
/// The same without elements. An input whose shape the file fixes can be left out.
RunValues checked_shapes(const ModelFile& file, const std::vector<InputShape>& shapes);

bool fits_axes(const Dims& shape, const std::vector<Axis>& axes);
bool has_fixed_shape(const TensorInfo& input);

/// Exporters give one name to axes that may well differ, so that alone is no error. But if a node
/// refuses its inputs, it is the likely cause. This gives words that say so, or none.
std::string unequal_named_axes(const ModelFile& file, const RunValues& inputs);

}  // namespace cuactor::detail::ir
