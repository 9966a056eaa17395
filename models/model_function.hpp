#pragma once

#include <functional>
#include <string>
#include <vector>

#include <cuactor/models/ir/tensor_info.hpp>
#include <cuactor/models/lowering/operator_call.hpp>

namespace cuactor {

/// A model that is written in C++. `Model::load` gives it the batching, graphs and queue of a file.
struct ModelFunction {
  /// For errors.
  std::string name = "the model";
  std::vector<TensorInfo> inputs{};
  std::vector<TensorInfo> outputs{};
  /// It finds the inputs and sets the outputs by their places in those lists, under the rules of
  /// `OperatorCall`. It may read tensors that it has captured, such as weights.
  std::function<void(OperatorCall&)> run{};
  /// As in `CustomOperator`. Without it, no runs share a batch.
  bool has_independent_rows = false;
};

}  // namespace cuactor
