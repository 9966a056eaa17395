#pragma once

// How a typed request describes itself. Each request has one overload of `detail::submit`, which
// names its kind, its parameters, and the tensors that it reads and writes. Ordering, failure
// marks, the common checks and the plan key all follow from that description.

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <type_traits>

#include <cuactor/base/async/future.hpp>
#include <cuactor/base/dtype_set.hpp>
#include <cuactor/messages/tensor/tensor.hpp>

namespace cuactor::detail {

class SubmitQueue;
struct RequestKind;

enum class Access : std::uint8_t { read, write, update };

/// How a tensor's dtype is checked when its request is sent.
enum class DTypeRule : std::uint8_t {
  none,       ///< The compiler has checked it.
  shared,     ///< It is the request's dtype, which is that of the first such tensor.
  statistic,  ///< f64 if the request's dtype is, and otherwise f32.
  bias,       ///< The request's dtype if that is floating, and otherwise i32.
  listed,     ///< One of `Role::dtypes`.
};

/// What holds for one tensor of a request.
struct Role {
  const char* name = "";
  Access access = Access::read;
  bool optional = false;
  /// Whether this input may be the very same view as an output. Any other overlap is refused.
  bool in_place = false;
  DTypeRule rule = DTypeRule::none;
  DTypeSet dtypes{};
};

/// A tensor of a request, with its role. Submitting moves the tensor out of the request.
struct Field {
  Role role;
  TensorRef* tensor;

  [[nodiscard]] Field optional() const {
    Field field = *this;
    field.role.optional = true;
    return field;
  }
  [[nodiscard]] Field in_place() const {
    Field field = *this;
    field.role.in_place = true;
    return field;
  }
  /// For a tensor whose dtype is not the request's own, such as indices or a mask.
  [[nodiscard]] Field of(DTypeSet dtypes) const {
    Field field = *this;
    field.role.rule = DTypeRule::listed;
    field.role.dtypes = dtypes;
    return field;
  }
  /// For a tensor whose dtype follows from the request's, such as a `Tensor<Bias<T>>`.
  [[nodiscard]] Field by(DTypeRule rule) const {
    Field field = *this;
    field.role.rule = role.rule == DTypeRule::none ? DTypeRule::none : rule;
    return field;
  }
};

template <ElementOrAny T>
inline constexpr DTypeRule rule_for = std::is_same_v<T, Any> ? DTypeRule::shared : DTypeRule::none;

template <ElementOrAny T>
Field reads(const char* name, Tensor<T>& tensor) {
  return {{.name = name, .access = Access::read, .rule = rule_for<T>}, &Tensors::ref(tensor)};
}

/// Every element is overwritten. With `also_reads`, the old values go into the new ones.
template <ElementOrAny T>
Field writes(const char* name, Tensor<T>& tensor, bool also_reads = false) {
  return {
      {.name = name, .access = also_reads ? Access::update : Access::write, .rule = rule_for<T>},
      &Tensors::ref(tensor)};
}

Future<void> submit_call(SubmitQueue& queue, const RequestKind& kind, std::span<const Field> fields,
                         std::span<const std::byte> parameters);

inline Future<void> submit_call(SubmitQueue& queue, const RequestKind& kind,
                                std::initializer_list<Field> fields,
                                std::span<const std::byte> parameters = {}) {
  return submit_call(queue, kind, std::span(fields), parameters);
}

/// Submits a request that runs a kernel. The bytes of `parameters` go into the plan key, so its
/// members are all multiples of eight bytes wide and leave no padding.
template <class Parameters>
Future<void> submit_call(SubmitQueue& queue, const RequestKind& kind,
                         std::initializer_list<Field> fields, const Parameters& parameters) {
  static_assert(std::is_trivially_copyable_v<Parameters> && alignof(Parameters) == 8);
  return submit_call(queue, kind, fields,
                     std::span<const std::byte>(std::as_bytes(std::span(&parameters, 1))));
}

}  // namespace cuactor::detail
