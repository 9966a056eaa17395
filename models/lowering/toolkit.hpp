#pragma once

// What many operators need. Each throws `Exception`, to which the caller adds the node's name.

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include <cuactor/base/scalar.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/models/lowering/operator.hpp>
#include <cuactor/models/lowering/operator_call.hpp>

namespace cuactor::detail::ir {

/// For a node or an input that breaks ONNX's rules.
template <class... Values>
[[noreturn]] void reject(fmt::format_string<Values...> text, Values&&... values) {
  throw Exception(invalid(text, std::forward<Values>(values)...));
}

/// For a valid one that cuactor cannot run.
template <class... Values>
[[noreturn]] void decline(fmt::format_string<Values...> text, Values&&... values) {
  throw Exception(failure(ErrorCode::unsupported, text, std::forward<Values>(values)...));
}

/// An axis counted from the first. A negative one counts from the last.
std::size_t axis_in(std::int64_t axis, std::size_t rank);
/// Declines more than `max_rank` figures.
Dims to_dims(std::span<const std::int64_t> figures);
/// The product of a tensor's sizes, from axis `first` to before `last`.
std::int64_t count_of(const Dims& shape, std::size_t first = 0, std::size_t last = max_rank);
/// The shape of an input, which must have from `least` to `most` axes.
const Dims& shape_with_rank(const OperatorCall& call, std::size_t index, std::size_t least,
                            std::size_t most);

/// A host input that must hold exactly one element.
Scalar scalar_input(const OperatorCall& call, std::size_t index);
/// Figures that older opsets have in an attribute, and newer ones in a host input. Empty if absent.
std::vector<std::int64_t> attribute_or_input(const OperatorCall& call, std::string_view name,
                                             std::size_t index);

/// Gives x, or throws its error if it is a view or an allocation that could not be made.
AnyTensor sound_tensor(AnyTensor x);
/// A view if the strides allow it, and otherwise a copy.
AnyTensor reshaped(OperatorCall& call, const AnyTensor& x, const Dims& shape);
/// x itself if it has that dtype. Otherwise it converts as `Cast` does.
AnyTensor as_dtype(OperatorCall& call, const AnyTensor& x, DType dtype);
/// x itself if it is laid out so, without gaps.
AnyTensor as_format(OperatorCall& call, const AnyTensor& x, Format format);
/// A copy that the operator may write to.
AnyTensor copy_of(OperatorCall& call, const AnyTensor& x);
/// A tensor that is `value` throughout. It is one element, expanded, so it must not be written.
AnyTensor filled_with(OperatorCall& call, DType dtype, const Dims& shape, const Scalar& value);
/// Puts host values on the device. They must follow from the shapes and the known inputs.
AnyTensor uploaded(OperatorCall& call, const HostArray& values);

}  // namespace cuactor::detail::ir
