#include <cmath>

#include <cuactor/kernels/activation/activate.hpp>
#include <cuactor/kernels/cudnn/cuda/frontend.hpp>
#include <cuactor/kernels/cudnn/cuda/fusion.hpp>

namespace cuactor::detail::fused {
namespace {

using Mode = fe::PointwiseMode_t;

/// Writes pointwise operations on one value, and on what follows from it.
class Formula {
 public:
  Formula(CudnnGraph& graph, Value value)
      : x(graph.frontend().at(value)), graph_(&graph.frontend().graph) {}

  [[nodiscard]] FrontendTensor number(double value) const {
    const std::vector<std::int64_t> ones(x->get_dim().size(), 1);
    FrontendTensor tensor = graph_->tensor(static_cast<float>(value));
    tensor->set_dim(ones).set_stride(ones);
    return tensor;
  }

  template <class... Operands>
  [[nodiscard]] FrontendTensor apply(Mode mode, const Operands&... operands) const {
    return graph_->pointwise(operands..., fe::graph::Pointwise_attributes().set_mode(mode));
  }

  /// `chosen` where x compares so with `bound`, and otherwise `other`, as for NaN.
  [[nodiscard]] FrontendTensor select(Mode comparison, double bound, const FrontendTensor& chosen,
                                      const FrontendTensor& other) const {
    const FrontendTensor mask = apply(comparison, x, number(bound));
    // The engines for Ampere and Hopper list no boolean type.
    mask->set_data_type(fe::DataType_t::INT8);
    return apply(Mode::BINARY_SELECT, chosen, other, mask);
  }

  /// The same, for formulas in `value`.
  [[nodiscard]] Formula of(FrontendTensor value) const {
    Formula other = *this;
    other.x = std::move(value);
    return other;
  }

  [[nodiscard]] FrontendTensor times(double factor) const {
    return factor == 1 ? x : apply(Mode::MUL, x, number(factor));
  }

  [[nodiscard]] FrontendTensor line(double slope, double offset) const {
    return apply(Mode::ADD, times(slope), number(offset));
  }

  /// It may lose NaN.
  [[nodiscard]] FrontendTensor min_of_max(double low, double high) const {
    return apply(Mode::MIN, apply(Mode::MAX, x, number(low)), number(high));
  }

  [[nodiscard]] FrontendTensor clip(double low, double high, Spelling spelling) const {
    const FrontendTensor clipped = min_of_max(low, high);
    // Only NaN is not at least minus infinity.
    return spelling == Spelling::selecting ? select(Mode::CMP_GE, -HUGE_VAL, clipped, x) : clipped;
  }

  [[nodiscard]] FrontendTensor elu(double alpha) const {
    fe::graph::Pointwise_attributes attributes;
    attributes.set_mode(Mode::ELU_FWD);
    if (alpha != 1) {
      attributes.set_elu_alpha(static_cast<float>(alpha));
    }
    return graph_->pointwise(x, attributes);
  }

  [[nodiscard]] FrontendTensor celu(double alpha) const {
    // With a negative alpha, the exponent is positive where ELU's would be negative.
    const Formula scaled = of(times(1 / alpha));
    const FrontendTensor curve =
        alpha > 0 ? scaled.elu(1) : apply(Mode::SUB, apply(Mode::EXP, scaled.x), number(1));
    return alpha == 1 ? curve : select(Mode::CMP_GT, 0, x, of(curve).times(alpha));
  }

  [[nodiscard]] FrontendTensor leaky_relu(double slope, Spelling spelling) const {
    const FrontendTensor leak = apply(Mode::MUL, x, number(slope));
    // Both are NaN if either is.
    return spelling == Spelling::selecting ? select(Mode::CMP_GT, 0, x, leak)
                                           : apply(slope <= 1 ? Mode::MAX : Mode::MIN, x, leak);
  }

  [[nodiscard]] FrontendTensor relu(Spelling spelling) const {
    switch (spelling) {
      case Spelling::selecting:
        // A number cannot be the first operand.
        return select(Mode::CMP_LT, 0, apply(Mode::MAX, x, number(0)), x);
      case Spelling::arithmetic:
        // exp(x) - 1 is negative, so this alpha gives plus zero.
        return elu(-0.0);
      default:
        return apply(Mode::RELU_FWD, x);
    }
  }

  [[nodiscard]] FrontendTensor gelu(Spelling spelling) const {
    if (spelling != Spelling::arithmetic) {
      return apply(Mode::GELU_FWD, x);
    }
    const FrontendTensor error =
        apply(Mode::ERF, apply(Mode::MUL, x, number(Curves<double>::root_half)));
    return apply(Mode::MUL, x, apply(Mode::MUL, apply(Mode::ADD, error, number(1)), number(0.5)));
  }

  [[nodiscard]] FrontendTensor activation(const ActivationFunction& function,
                                          Spelling spelling) const {
    const auto [kind, first, second] = function;
    switch (kind) {
      case Activation::identity:
        break;
      case Activation::relu:
        return relu(spelling);
      case Activation::sigmoid:
        return apply(Mode::SIGMOID_FWD, x);
      case Activation::tanh:
        return apply(Mode::TANH_FWD, x);
      case Activation::gelu:
        return gelu(spelling);
      case Activation::approximate_gelu:
        return apply(Mode::GELU_APPROX_TANH_FWD, x);
      case Activation::swish:
        return spelling == Spelling::arithmetic || first != 1
                   ? apply(Mode::MUL, x, apply(Mode::SIGMOID_FWD, times(first)))
                   : apply(Mode::SWISH_FWD, x);
      case Activation::elu:
        return elu(first);
      case Activation::softplus:
        // cuDNN's formula has no threshold, so its exp(x) may overflow.
        return select(Mode::CMP_GT, Curves<double>::softplus_threshold, x,
                      apply(Mode::SOFTPLUS_FWD, x));
      case Activation::leaky_relu:
        return leaky_relu(first, spelling);
      case Activation::clip:
        return clip(first, second, spelling);
      case Activation::hard_sigmoid:
        return of(line(first, second)).clip(0, 1, spelling);
      case Activation::hard_swish:
        // x brings back any NaN that the gate has lost.
        return apply(Mode::MUL, x, of(line(Curves<double>::sixth, 0.5)).min_of_max(0, 1));
      case Activation::mish:
        return apply(Mode::MUL, x, apply(Mode::TANH_FWD, apply(Mode::SOFTPLUS_FWD, x)));
      case Activation::selu:
        return of(elu(first)).times(second);
      case Activation::celu:
        return celu(first);
      case Activation::softsign:
        return apply(Mode::DIV, x, apply(Mode::ADD, apply(Mode::ABS, x), number(1)));
      case Activation::thresholded_relu:
        return select(Mode::CMP_LE, first, min_of_max(0, 0), x);
    }
    return apply(Mode::IDENTITY, x);
  }

  FrontendTensor x;

 private:
  fe::graph::Graph* graph_;
};

Value combine(CudnnGraph& graph, Mode mode, Value a, const FrontendTensor& b) {
  const Formula formula(graph, a);
  return graph.frontend().keep(formula.apply(mode, formula.x, b));
}

}  // namespace

Value activate(CudnnGraph& graph, Value x, const ActivationFunction& activation,
               Spelling spelling) {
  return graph.frontend().keep(Formula(graph, x).activation(activation, spelling));
}

Value subtract(CudnnGraph& graph, Value a, Value b) {
  return combine(graph, Mode::SUB, a, graph.frontend().at(b));
}

Value multiply(CudnnGraph& graph, Value a, Value b) {
  return combine(graph, Mode::MUL, a, graph.frontend().at(b));
}

Value scale(CudnnGraph& graph, Value x, double factor) {
  return combine(graph, Mode::MUL, x, Formula(graph, x).number(factor));
}

Value matmul(CudnnGraph& graph, Value a, Value b) {
  CudnnGraph::Frontend& inside = graph.frontend();
  return inside.keep(
      inside.graph.matmul(inside.at(a), inside.at(b), fe::graph::Matmul_attributes()));
}

Value normalize(CudnnGraph& graph, Value x, Value weight, std::optional<Value> bias,
                const NormParameters& parameters) {
  CudnnGraph::Frontend& inside = graph.frontend();
  FrontendTensor epsilon = Formula(graph, x).number(parameters.epsilon);
  FrontendTensor shift = bias ? inside.at(*bias) : nullptr;
  if (parameters.norm == Norm::layer) {
    fe::graph::Layernorm_attributes attributes;
    attributes.set_forward_phase(fe::NormFwdPhase_t::INFERENCE).set_epsilon(epsilon);
    return inside.keep(
        inside.graph.layernorm(inside.at(x), inside.at(weight), shift, attributes)[0]);
  }
  fe::graph::Rmsnorm_attributes attributes;
  attributes.set_forward_phase(fe::NormFwdPhase_t::INFERENCE).set_epsilon(epsilon);
  if (shift) {
    attributes.set_bias(shift);
  }
  return inside.keep(inside.graph.rmsnorm(inside.at(x), inside.at(weight), attributes)[0]);
}

Value sum(CudnnGraph& graph, Value x) {
  CudnnGraph::Frontend& inside = graph.frontend();
  return inside.keep(inside.graph.reduction(
      inside.at(x), fe::graph::Reduction_attributes().set_mode(fe::ReductionMode_t::ADD)));
}

void hold_as(CudnnGraph& graph, Value value, DType dtype) {
  graph.frontend().at(value)->set_data_type(data_type(dtype));
}

}  // namespace cuactor::detail::fused
