#pragma once

// Callers may share a batch only if no row of it depends on another. ONNX does not say whether that
// is so, and so this tries to prove it.

#include <optional>
#include <string>
#include <vector>

#include <cuactor/models/specialize/specializer.hpp>

namespace cuactor::detail::ir {

/// Why the file can have no batches at all, as far as its declarations and nodes show without any
/// shapes. It is quick.
std::optional<std::string> why_file_has_no_rows(const ModelFile& file);

/// Nothing if it is proved that each row of a run with these shapes gets what a run of that row
/// alone would. Otherwise the reason, which names the node. There is one shape for each of the
/// file's inputs, and all have the same first size. The file is bound. This is as slow as
/// specializing, sends nothing to `device`, and is thread-safe. Throws `Exception` if a node
/// refuses both the batch and one row. The proof holds for this number of rows only. With fewer
/// than two, it is made for two.
std::optional<std::string> why_rows_may_mix(const Sender& device, const ModelFile& file,
                                            const ValueMap& initializers,
                                            const std::vector<Dims>& shapes);

}  // namespace cuactor::detail::ir
