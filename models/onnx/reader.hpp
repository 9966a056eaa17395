#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include <cuactor/models/ir/graph.hpp>
#include <cuactor/models/onnx/limits.hpp>

namespace cuactor::detail::ir {

/// Reads an ONNX model, and inlines its local functions. Tensors stay in `bytes`, or in files
/// beside it in `folder`, wherever they are stored as plain bytes. Errors start with `name`.
Result<ModelFile> read_onnx(const SharedBytes& bytes, const std::string& name,
                            const std::optional<std::filesystem::path>& folder,
                            const ReadLimits& limits = {});

/// The dtype that ONNX means by this number, as in `Cast`'s attribute `to`. Fails with
/// `unsupported`, and ONNX's name for it, if cuactor has none such.
Result<DType> dtype_from_onnx(std::int64_t number);
std::int64_t onnx_number_of(DType dtype);

}  // namespace cuactor::detail::ir
