#pragma once

// The inside of a `CudnnGraph`. Only this folder's sources include it, and they compile as one
// unit.

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <cuactor/kernels/cudnn/cuda/frontend_library.hpp>
#include <cuactor/kernels/cudnn/cuda/graph.hpp>

namespace cuactor::detail {

using FrontendTensor = std::shared_ptr<fe::graph::Tensor_attributes>;

inline fe::DataType_t data_type(DType dtype) {
  switch (dtype) {
    case DType::f32:
      return fe::DataType_t::FLOAT;
    case DType::f64:
      return fe::DataType_t::DOUBLE;
    case DType::f16:
      return fe::DataType_t::HALF;
    case DType::bf16:
      return fe::DataType_t::BFLOAT16;
    case DType::i8:
      return fe::DataType_t::INT8;
    case DType::i32:
      return fe::DataType_t::INT32;
    case DType::i64:
      return fe::DataType_t::INT64;
    default:
      return fe::DataType_t::NOT_SET;
  }
}

inline std::vector<std::int64_t> figures(const Dims& dims) {
  return {dims.begin(), dims.end()};
}

struct CudnnGraph::Frontend {
  Value keep(FrontendTensor tensor, std::string_view operation = {}) {
    operations.append(operation).push_back(';');
    values.push_back(std::move(tensor));
    return Value{values.size() - 1};
  }
  [[nodiscard]] const FrontendTensor& at(Value value) const {
    return values[static_cast<std::size_t>(value)];
  }
  /// The frontend takes addresses in the order of these identifiers.
  void bind(fe::graph::Tensor_attributes& attributes, const TensorView& tensor) {
    bound.push_back(tensor);
    attributes.set_uid(std::ssize(bound))
        .set_data_type(data_type(tensor.dtype))
        .set_dim(figures(tensor.shape))
        .set_stride(figures(tensor.strides))
        .set_alignment(static_cast<std::int64_t>(tensor.alignment()));
  }

  fe::graph::Graph graph;
  std::vector<FrontendTensor> values;
  std::vector<TensorView> bound;
  /// What tells graphs of the same tensors apart, for `Timings`.
  std::string operations;
};

}  // namespace cuactor::detail
