#include <span>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/norm/norm.hpp>
#include <cuactor/kernels/norm/problem.hpp>
#include <cuactor/messages/ops/norm_call.hpp>
#include <cuactor/messages/ops/ranges.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

/// What follows from x's shape.
struct Shapes {
  Dims statistics;
  Dims scale;
};

Result<Shapes> check_norm_input(const NormParameters& parameters, const Dims& x) {
  if (parameters.is_trailing()) {
    if (parameters.axes < 1 || parameters.axes > std::ssize(x)) {
      return invalid("axes is {}, but must be from 1 to the rank of x, which has shape {}",
                     parameters.axes, x);
    }
    const std::int64_t* split = x.end() - parameters.axes;
    return Shapes{Dims(std::span(x.begin(), split)), Dims(std::span(split, x.end()))};
  }
  if (x.size() < 2) {
    return invalid("x has shape {}, but must be [N, C, ...]", x);
  }
  if (parameters.spans_batch()) {
    return Shapes{{x[1]}, {x[1]}};
  }
  if (parameters.norm == Norm::instance) {
    if (x.size() < 3) {
      return invalid("x has shape {}, but must have a spatial axis after N and C", x);
    }
    return Shapes{{x[0], x[1]}, {x[1]}};
  }
  if (parameters.groups < 1 || x[1] % parameters.groups != 0) {
    return invalid("groups is {}, but must be a positive divisor of the {} channels of x",
                   parameters.groups, x[1]);
  }
  return Shapes{{x[0], parameters.groups}, {x[1]}};
}

Result<void> check_shapes(const Arguments& arguments, const NormParameters& parameters) {
  const Dims& x = arguments.tensors[NormSlot::x].shape;
  const Result<Shapes> shapes = check_norm_input(parameters, x);
  CUACTOR_TRY(shapes);
  const auto expect = [&](std::size_t slot, const char* name, const Dims& wanted) -> Result<void> {
    const TensorView& tensor = arguments.tensors[slot];
    if (tensor.present && tensor.shape != wanted) {
      return invalid("{} has shape {}, but must be {} for x of shape {}", name, tensor.shape,
                     wanted, x);
    }
    return {};
  };
  CUACTOR_TRY(expect(NormSlot::scale, "scale", shapes->scale));
  CUACTOR_TRY(expect(NormSlot::mean, "mean", shapes->statistics));
  CUACTOR_TRY(expect(NormSlot::inverse_deviation, "inverse_deviation", shapes->statistics));
  CUACTOR_TRY(expect(NormSlot::running_mean, "running_mean", shapes->statistics));
  CUACTOR_TRY(expect(NormSlot::running_variance, "running_variance", shapes->statistics));
  if (parameters.backward != 0) {
    CUACTOR_TRY(expect(NormSlot::dy, "dy", x));
    CUACTOR_TRY(expect(NormSlot::dx, "dx", x));
    CUACTOR_TRY(expect(NormSlot::dscale, "dscale", shapes->scale));
    return expect(NormSlot::dbias, "dbias", shapes->scale);
  }
  if (arguments.tensors[NormSlot::sum].present && !arguments.tensors[NormSlot::residual].present) {
    return invalid("sum is set, but residual is not");
  }
  CUACTOR_TRY(expect(NormSlot::y, "y", x));
  CUACTOR_TRY(expect(NormSlot::bias, "bias", shapes->scale));
  CUACTOR_TRY(expect(NormSlot::residual, "residual", x));
  return expect(NormSlot::sum, "sum", x);
}

Result<void> check_norm(const Arguments& arguments) {
  const auto parameters = arguments.parameters<NormParameters>();
  CUACTOR_TRY(check_shapes(arguments, parameters));
  CUACTOR_TRY(check_epsilon(parameters.epsilon));
  CUACTOR_TRY(check_fraction("momentum", parameters.momentum));
  if ((parameters.norm == Norm::batch || parameters.norm == Norm::instance) &&
      NormProblem::of(arguments).set_size() == 1) {
    return invalid("x has shape {}, which leaves just one value for each variance",
                   arguments.tensors[NormSlot::x].shape);
  }
  return {};
}

constexpr RequestKind kind_named(const char* name) {
  return {.name = name, .check = check_norm, .kernel = &norm_kernel};
}

/// By `Norm`, then forward and backward.
constexpr std::array<std::array<RequestKind, 2>, 6> kinds{{
    {kind_named("LayerNormForward"), kind_named("LayerNormBackward")},
    {kind_named("RmsNormForward"), kind_named("RmsNormBackward")},
    {kind_named("GroupNormForward"), kind_named("GroupNormBackward")},
    {kind_named("InstanceNormForward"), kind_named("InstanceNormBackward")},
    {kind_named("BatchNormTraining"), kind_named("BatchNormBackward")},
    {kind_named("BatchNormInference"), kind_named("BatchNormInferenceBackward")},
}};

const RequestKind& kind_of(const NormParameters& parameters) {
  return kinds[static_cast<std::size_t>(parameters.norm)][parameters.backward != 0 ? 1 : 0];
}

}  // namespace

Future<void> submit_norm(SubmitQueue& queue, const NormParameters& parameters,
                         NormTensors tensors) {
  TensorRef none;
  const auto field = [&](std::size_t slot, const char* name, Access access) {
    const bool lacking = tensors[slot] == nullptr;
    return Field{{.name = name, .access = access, .optional = lacking, .rule = DTypeRule::shared},
                 lacking ? &none : tensors[slot]};
  };
  const auto input = [&](std::size_t slot, const char* name) {
    return field(slot, name, Access::read);
  };
  const auto output = [&](std::size_t slot, const char* name) {
    return field(slot, name, Access::write);
  };
  const auto running = [&](std::size_t slot, const char* name) {
    return (parameters.norm == Norm::batch ? field(slot, name, Access::update).optional()
                                           : input(slot, name))
        .by(DTypeRule::statistic);
  };
  const bool backward = parameters.backward != 0;
  const auto saved = [&](std::size_t slot, const char* name) {
    return (backward ? input(slot, name) : output(slot, name).optional()).by(DTypeRule::statistic);
  };
  return submit_call(
      queue, kind_of(parameters),
      {input(NormSlot::x, "x").in_place(), input(NormSlot::scale, "scale").optional(),
       saved(NormSlot::mean, "mean"), saved(NormSlot::inverse_deviation, "inverse_deviation"),
       running(NormSlot::running_mean, "running_mean"),
       running(NormSlot::running_variance, "running_variance"),
       backward ? output(NormSlot::dx, "dx") : output(NormSlot::y, "y"),
       backward ? input(NormSlot::dy, "dy").in_place() : input(NormSlot::bias, "bias").optional(),
       backward ? output(NormSlot::dscale, "dscale").optional()
                : input(NormSlot::residual, "residual").optional().in_place(),
       backward ? output(NormSlot::dbias, "dbias").optional()
                : output(NormSlot::sum, "sum").optional()},
      parameters);
}

Result<Dims> norm_statistics_shape(const NormParameters& parameters, const TensorRef& x) {
  const Result<Dims> shape = [&]() -> Result<Dims> {
    CUACTOR_TRY(check_usable("x", x));
    const Result<Shapes> shapes = check_norm_input(parameters, x.layout.shape);
    CUACTOR_TRY(shapes);
    return shapes->statistics;
  }();
  return shape ? shape : within(kind_of(parameters).name, shape.error());
}

}  // namespace cuactor::detail
