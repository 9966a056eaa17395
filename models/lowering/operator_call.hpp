#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <cuactor/messages/sender.hpp>
#include <cuactor/models/ir/attributes.hpp>
#include <cuactor/models/ir/host_array.hpp>

namespace cuactor {

namespace detail::ir {
struct Node;
struct Value;
}  // namespace detail::ir

/// One node of a model, as its operator sees it. An operator is a function that takes this, sends
/// requests, and sets the outputs. It reports a mistake by throwing `Exception`, as these calls do.
///
/// The function is called several times for each set of shapes: to learn its outputs' shapes, to
/// run it, and to record it in a graph. So it must not wait for a future, write to an input or keep
/// a tensor, and its outputs' shapes must follow from what this class tells it. Tensors may have
/// any strides, and an output may be a view of an input.
class OperatorCall {
 public:
  OperatorCall(const OperatorCall&) = delete;
  OperatorCall& operator=(const OperatorCall&) = delete;

  /// Such as "Conv".
  [[nodiscard]] const std::string& type() const;
  /// The version of the operator's domain that the model was written for.
  [[nodiscard]] std::int64_t opset() const;
  [[nodiscard]] const Attributes& attributes() const;

  /// Optional inputs that are left out count too, unless they come last.
  [[nodiscard]] std::size_t input_count() const;
  [[nodiscard]] bool has_input(std::size_t index) const;
  /// These two do not need the input's values, so a node that asks for no more is a constant.
  [[nodiscard]] const Dims& shape(std::size_t index) const;
  [[nodiscard]] DType dtype(std::size_t index) const;

  [[nodiscard]] AnyTensor input(std::size_t index);
  /// Not set if it is left out.
  [[nodiscard]] AnyTensor optional_input(std::size_t index);
  /// The values of an input that the operator lists among its `host_inputs`.
  [[nodiscard]] const HostArray& host_input(std::size_t index) const;
  /// The values of any small input that is the same in all runs with these shapes, or else null.
  [[nodiscard]] const HostArray* known(std::size_t index) const;
  /// Whether an input of any size is the same in all runs with these shapes, as weights are.
  [[nodiscard]] bool is_constant(std::size_t index) const;

  [[nodiscard]] const Sender& sender() const { return *sender_; }
  /// As `Sender::compute` and `Sender::send`, but a request that is refused throws.
  template <Request R>
  [[nodiscard]] auto compute(R request, const OutputOptions& options = {}) {
    auto outputs = sender_->compute(std::move(request), options);
    check_requests();
    return outputs;
  }
  template <Request R>
  void send(R request) {
    sender_->send(std::move(request));
    check_requests();
  }

  /// Gives what `make` returns. If all of `inputs` are constant or left out, the result is kept,
  /// and `make` is not called in later runs. It must follow from those inputs, the attributes and
  /// `name` alone. Use it to put weights into another layout.
  [[nodiscard]] virtual AnyTensor once(std::string_view name,
                                       std::initializer_list<std::size_t> inputs,
                                       const std::function<AnyTensor()>& make) = 0;
  /// For a request's `status`. A bad index in it fails the run, with this node's name.
  [[nodiscard]] virtual Tensor<std::int64_t> index_status() = 0;
  /// For a request that draws random numbers: an `offset` that no earlier call has had.
  [[nodiscard]] virtual std::uint64_t random_offset() = 0;

  [[nodiscard]] std::size_t output_count() const;
  /// An optional output that the model leaves out need not be set.
  [[nodiscard]] bool wants_output(std::size_t index) const;
  /// Does nothing for one that is not wanted.
  void set_output(std::size_t index, AnyTensor tensor);
  /// What `set_output` was given. Not set before that.
  [[nodiscard]] AnyTensor output(std::size_t index) const;

 protected:
  OperatorCall(const detail::ir::Node& node, const Sender& sender);
  ~OperatorCall() = default;

  /// Calls the node's operator, and gives the outputs. Those that are not wanted are not set.
  std::vector<AnyTensor> lower();
  [[nodiscard]] const detail::ir::Node& node() const { return *node_; }
  [[nodiscard]] const detail::ir::Value& value_of_input(std::size_t index) const;
  /// Gives the sender that it replaces.
  const Sender& redirect(const Sender& sender) { return *std::exchange(sender_, &sender); }

 private:
  [[nodiscard]] virtual const detail::ir::Value& value(std::size_t id) const = 0;
  [[nodiscard]] virtual AnyTensor tensor_of_input(std::size_t index) = 0;
  virtual void check_requests() {}

  const detail::ir::Node* node_;
  const Sender* sender_;
  std::vector<AnyTensor> outputs_;
};

/// An operator of your own, for `ModelOptions::operators`. It also takes the place of a built-in
/// one with the same domain and type.
struct CustomOperator {
  /// As in the model's nodes. The standard domain is "".
  std::string domain{};
  std::string type{};
  std::function<void(OperatorCall&)> lower{};
  /// The inputs whose values decide an output's shape, and so are needed on the host.
  std::vector<std::size_t> host_inputs{};
  /// Says that each row of an output follows from the same row of the inputs alone, and from whole
  /// inputs that have no rows, such as weights. Rows lie along the first axis. Without it, a model
  /// that uses the operator on its callers' data does not batch them.
  bool has_independent_rows = false;
};

}  // namespace cuactor
