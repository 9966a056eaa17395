#pragma once

// The checks of an elementwise operation, for its request and for a fusion's node.

#include <array>
#include <cstddef>
#include <span>

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/elementwise/row.hpp>

namespace cuactor::detail::elementwise {

/// The request that has a signature, and that request's fields for the inputs.
struct SignatureNames {
  const char* request;
  std::array<const char*, most_inputs> inputs;
};

inline constexpr std::array<SignatureNames, signature_count> signature_names{{
    {"Unary", {"x"}},
    {"Binary", {"a", "b"}},
    {"Compare", {"a", "b"}},
    {"Predicate", {"x"}},
    {"Where", {"condition", "a", "b"}},
    {"Activation", {"x"}},
    {"Gated", {"gate", "x"}},
}};

constexpr const char* request_name(Signature signature) {
  return signature_names[static_cast<std::size_t>(signature)].request;
}

constexpr const char* input_name(Signature signature, std::size_t slot) {
  return signature_names[static_cast<std::size_t>(signature)].inputs[slot];
}

/// The operation's row, or an error if it has none.
Result<const RowInfo*> checked_row(const Op& op);
/// Checks that the operation runs in `dtype`, which the tensor `name` holds.
Result<void> check_runs_in(const RowInfo& row, const char* name, DType dtype);
/// Refuses a number that would lose its meaning in an operation that runs in `dtype`.
Result<void> check_number(const Parameters& parameters, std::size_t slot, DType dtype);
/// What the inputs' shapes broadcast to. That of a number is null.
Result<Dims> broadcast_inputs(Signature signature, std::span<const Dims* const> shapes);

/// The `RequestKind::check` of every operation.
Result<void> check_request(const Arguments& arguments);

}  // namespace cuactor::detail::elementwise
