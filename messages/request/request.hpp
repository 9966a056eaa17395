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
#include <cuactor/messages/tensor/tensor.hpp>

namespace cuactor::detail {

class SubmitQueue;
struct RequestKind;

enum class Access : std::uint8_t { read, write, update };

/// What holds for one tensor of a request.
struct Role {
  const char* name = "";
  Access access = Access::read;
  bool optional = false;
  /// Whether this input may be the very same view as an output. Any other overlap is refused.
  bool in_place = false;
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
};

template <Element T>
Field reads(const char* name, Tensor<T>& tensor) {
  return {{name, Access::read}, &Tensors::ref(tensor)};
}

/// Every element is overwritten. With `also_reads`, the old values go into the new ones.
template <Element T>
Field writes(const char* name, Tensor<T>& tensor, bool also_reads = false) {
  return {{name, also_reads ? Access::update : Access::write}, &Tensors::ref(tensor)};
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
