// An Einsum joins its operands two at a time, each time by one batch of matrix products.

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/models/operators/products/einsum_equation.hpp>
#include <cuactor/models/operators/products/products.hpp>

namespace cuactor::detail::ir::layers {
namespace {

/// An operand or a partial result. No label repeats, and no axis has size one.
struct Labelled {
  AnyTensor tensor;
  std::string labels;
};

std::string labels_in(std::string labels, const std::string& others) {
  std::erase_if(labels, [&](char label) { return !has_label(others, label); });
  return labels;
}

std::string labels_not_in(std::string labels, const std::string& others) {
  std::erase_if(labels, [&](char label) { return has_label(others, label); });
  return labels;
}

/// Where each of `labels` is in x.
Dims axes_labelled(const Labelled& x, const std::string& labels) {
  Dims axes;
  for (const char label : labels) {
    axes.push_back(static_cast<std::int64_t>(x.labels.find(label)));
  }
  return axes;
}

class Contraction {
 public:
  Contraction(OperatorCall& call, const EinsumEquation& equation)
      : call_(&call), output_(equation.output) {
    for (std::size_t index = 0; index < equation.inputs.size(); ++index) {
      waiting_.push_back(labelled(call.input(index), equation.inputs[index]));
    }
  }

  AnyTensor result() {
    const DType dtype = waiting_[0].tensor.dtype();
    if (dtypes::floating.contains(dtype) && has_partial_results()) {
      for (Labelled& operand : waiting_) {
        operand.tensor = widened(*call_, operand.tensor);
      }
    }
    Labelled joined = take(0);
    while (!waiting_.empty()) {
      joined = join(joined, take(best_partner(joined)));
    }
    joined = summed(joined, output_);
    const AnyTensor y = as_dtype(*call_, joined.tensor, dtype);
    return y.permute(axes_labelled(joined, labels_in(output_, joined.labels)))
        .reshape(shape_of(output_));
  }

 private:
  /// A view without the axes of size one, which thereby broadcast. A repeated label becomes one
  /// axis along the diagonal, whose stride is the sum of their strides.
  Labelled labelled(const AnyTensor& x, const std::string& term) {
    std::string labels;
    Dims strides;
    for (std::size_t axis = 0; axis < term.size(); ++axis) {
      const char label = term[axis];
      const std::int64_t size = x.shape()[axis];
      std::int64_t& known = sizes_.try_emplace(label, 1).first->second;
      if (size != x.shape()[term.find(label)] || (size != 1 && known != 1 && size != known)) {
        reject("axis {} of an input of shape {} does not match the others of its label", axis,
               x.shape());
      }
      if (size == 1) {
        continue;
      }
      known = size;
      if (!has_label(labels, label)) {
        labels += label;
        strides.push_back(0);
      }
      strides[labels.find(label)] += x.strides()[axis];
    }
    return {x.buffer().view(shape_of(labels), strides, x.offset()), labels};
  }

  /// Whether it rounds more than once, which would add up in 16 bits.
  [[nodiscard]] bool has_partial_results() const {
    if (waiting_.size() != 2) {
      return waiting_.size() > 2;
    }
    const std::string& a = waiting_[0].labels;
    const std::string& b = waiting_[1].labels;
    return !labels_not_in(labels_not_in(a, b) + labels_not_in(b, a), output_).empty();
  }

  /// The operand whose axes enlarge x the least, so that outer products come last.
  [[nodiscard]] std::size_t best_partner(const Labelled& x) const {
    const auto growth = [&](const Labelled& other) {
      const bool shares_none = labels_in(other.labels, x.labels).empty();
      return std::pair(shares_none, size_of_all(labels_not_in(other.labels, x.labels)));
    };
    return static_cast<std::size_t>(std::ranges::min_element(waiting_, {}, growth) -
                                    waiting_.begin());
  }

  Labelled take(std::size_t index) {
    Labelled taken = std::move(waiting_[index]);
    waiting_.erase(waiting_.begin() + static_cast<std::ptrdiff_t>(index));
    return taken;
  }

  /// Sums over all axes that are not among `kept`.
  [[nodiscard]] Labelled summed(const Labelled& x, const std::string& kept) const {
    const std::string gone = labels_not_in(x.labels, kept);
    if (gone.empty()) {
      return x;
    }
    const std::string labels = labels_in(x.labels, kept);
    const AnyTensor sum = reduced(*call_, ReduceOp::sum, x.tensor, axes_labelled(x, gone));
    return {sum.reshape(shape_of(labels)), labels};
  }

  [[nodiscard]] Labelled join(const Labelled& first, const Labelled& second) const {
    std::string needed = output_;
    for (const Labelled& operand : waiting_) {
      needed += operand.labels;
    }
    const Labelled a = summed(first, needed + second.labels);
    const Labelled b = summed(second, needed + first.labels);
    const std::string shared = labels_in(a.labels, b.labels);
    const std::string batch = labels_in(shared, needed);
    const std::string inner = labels_not_in(shared, needed);
    const std::string rows = labels_not_in(a.labels, shared);
    const std::string columns = labels_not_in(b.labels, shared);
    const std::string labels = batch + rows + columns;
    const Dims shape = shape_of(labels);

    const AnyTensor left = as_matrices(a, batch, rows, inner);
    const AnyTensor right = as_matrices(b, batch, inner, columns);
    const AnyTensor product = inner.empty() ? binary(*call_, BinaryOp::multiply, left, right)
                                            : matrix_product(*call_, left, right);
    return {reshaped(*call_, product, shape), labels};
  }

  /// The batch axes stay apart, since merging them could need a copy.
  [[nodiscard]] AnyTensor as_matrices(const Labelled& x, const std::string& batch,
                                      const std::string& rows, const std::string& columns) const {
    std::vector<std::int64_t> shape = sizes_of(batch);
    shape.push_back(size_of_all(rows));
    shape.push_back(size_of_all(columns));
    return reshaped(*call_, x.tensor.permute(axes_labelled(x, batch + rows + columns)),
                    to_dims(shape));
  }

  [[nodiscard]] std::vector<std::int64_t> sizes_of(const std::string& labels) const {
    std::vector<std::int64_t> sizes;
    for (const char label : labels) {
      sizes.push_back(sizes_.at(label));
    }
    return sizes;
  }
  [[nodiscard]] Dims shape_of(const std::string& labels) const { return to_dims(sizes_of(labels)); }
  [[nodiscard]] std::int64_t size_of_all(const std::string& labels) const {
    return count_of(shape_of(labels));
  }

  OperatorCall* call_;
  std::string output_;
  std::map<char, std::int64_t> sizes_;
  /// The operands that are not joined yet.
  std::vector<Labelled> waiting_;
};

}  // namespace

void check_einsum(const Node& node) {
  parse_einsum(node.attributes.text("equation"), node.inputs.size());
}

void lower_einsum(OperatorCall& call) {
  std::vector<std::size_t> ranks;
  for (std::size_t index = 0; index < call.input_count(); ++index) {
    if (call.dtype(index) != call.dtype(0) || !dtypes::number.contains(call.dtype(index))) {
      reject("input {} holds {}, but all must hold numbers of one dtype", index,
             to_string(call.dtype(index)));
    }
    ranks.push_back(call.shape(index).size());
  }
  const EinsumEquation equation =
      expand_ellipses(parse_einsum(call.attributes().text("equation"), ranks.size()), ranks);
  call.set_output(0, Contraction(call, equation).result());
}

}  // namespace cuactor::detail::ir::layers
