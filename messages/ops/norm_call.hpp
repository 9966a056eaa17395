#pragma once

// The one description that all norm requests share. Each takes part with the fields that it has.

#include <array>
#include <type_traits>

#include <cuactor/kernels/norm/parameters.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

/// The type of the means, variances and deviations of a norm over `T`.
template <FloatingOrAny T>
using Statistic = std::conditional_t<detail::OneOf<T, double, Any>, T, float>;

namespace detail {

/// By `NormSlot`. Null where a request has no such field.
using NormTensors = std::array<TensorRef*, NormSlot::count>;

Future<void> submit_norm(SubmitQueue& queue, const NormParameters& parameters, NormTensors tensors);
Result<Dims> norm_statistics_shape(const NormParameters& parameters, const TensorRef& x);

template <class Request>
NormParameters norm_parameters(Norm norm, const Request& request) {
  NormParameters parameters{.norm = norm};
  if constexpr (requires { request.dx; }) {
    parameters.backward = 1;
  }
  if constexpr (requires { request.axes; }) {
    parameters.axes = request.axes;
  }
  if constexpr (requires { request.groups; }) {
    parameters.groups = request.groups;
  }
  if constexpr (requires { request.epsilon; }) {
    parameters.epsilon = request.epsilon;
  }
  if constexpr (requires { request.momentum; }) {
    parameters.momentum = request.momentum;
  }
  if constexpr (requires { request.persistent; }) {
    parameters.persistent = request.persistent ? 1 : 0;
  }
  return parameters;
}

template <class Request>
Result<Dims> norm_statistics_shape(Norm norm, const Request& request) {
  return norm_statistics_shape(norm_parameters(norm, request), Tensors::ref(request.x));
}

template <class Request>
Future<void> submit_norm(SubmitQueue& queue, Norm norm, Request& request) {
  NormTensors tensors{};
  tensors[NormSlot::x] = &Tensors::ref(request.x);
  tensors[NormSlot::scale] = &Tensors::ref(request.scale);
  if constexpr (requires { request.dx; }) {
    tensors[NormSlot::dx] = &Tensors::ref(request.dx);
    tensors[NormSlot::dy] = &Tensors::ref(request.dy);
    tensors[NormSlot::dscale] = &Tensors::ref(request.dscale);
    tensors[NormSlot::dbias] = &Tensors::ref(request.dbias);
  } else {
    tensors[NormSlot::y] = &Tensors::ref(request.y);
    tensors[NormSlot::bias] = &Tensors::ref(request.bias);
  }
  if constexpr (requires { request.mean; }) {
    tensors[NormSlot::mean] = &Tensors::ref(request.mean);
  }
  if constexpr (requires { request.inverse_deviation; }) {
    tensors[NormSlot::inverse_deviation] = &Tensors::ref(request.inverse_deviation);
  }
  if constexpr (requires { request.running_mean; }) {
    tensors[NormSlot::running_mean] = &Tensors::ref(request.running_mean);
    tensors[NormSlot::running_variance] = &Tensors::ref(request.running_variance);
  }
  if constexpr (requires { request.residual; }) {
    tensors[NormSlot::residual] = &Tensors::ref(request.residual);
    tensors[NormSlot::sum] = &Tensors::ref(request.sum);
  }
  return submit_norm(queue, norm_parameters(norm, request), tensors);
}

}  // namespace detail
}  // namespace cuactor
