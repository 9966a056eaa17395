#pragma once

// The fields of each type in a message, for both directions. Structured bindings name them all, so
// a field that is added to a type is either carried or a compile error here.

#include <concepts>
#include <type_traits>

#include <cuactor/actors/isolation/protocol.hpp>

namespace cuactor::detail::wire {

template <class T, class Visit>
void visit_fields(T& value, const Visit& visit) {
  if constexpr (std::is_empty_v<T>) {
    visit();
  } else if constexpr (OneOf<T, LaunchGraph, Allocate, Unpin, Free, Drop, Fault, SlowStart,
                             StreamEnded>) {
    auto& [a] = value;
    visit(a);
  } else if constexpr (OneOf<T, Zero, Poison, LaunchKernel, Wait, Open, Step, Capture, Load, Pin,
                             Elapsed, Order, Hello, Loaded, Answer, Passed, PtxType>) {
    auto& [a, b] = value;
    visit(a, b);
  } else if constexpr (OneOf<T, Copy, RunPlan, RunTwin, Record, Batch, StartStream, Built, UserOpId,
                             Dim3, LaunchConfig>) {
    auto& [a, b, c] = value;
    visit(a, b, c);
  } else if constexpr (OneOf<T, LaunchModule, RunRequest, Build, Ready, KernelDeclaration>) {
    auto& [a, b, c, d] = value;
    visit(a, b, c, d);
  } else if constexpr (OneOf<T, PlanOptions, ContextOptions>) {
    auto& [a, b, c, d, e, f] = value;
    visit(a, b, c, d, e, f);
  } else if constexpr (std::same_as<T, DeviceProperties>) {
    auto& [a, b, c, d, e, f, g] = value;
    visit(a, b, c, d, e, f, g);
  } else if constexpr (std::same_as<T, Error>) {
    visit(value.code, value.message);  // The message quotes the cause.
  } else if constexpr (std::same_as<T, Code>) {
    visit(value.name, value.architecture, value.image, value.kernels);
  } else if constexpr (std::same_as<T, TensorView>) {
    visit(value.shape, value.strides, value.offset, value.data, value.dtype, value.present);
  } else {
    static_assert(std::same_as<T, Arguments>, "list this type's fields here");
    visit(value.tensors, value.parameter_bytes, value.reseeding);
  }
}

}  // namespace cuactor::detail::wire
