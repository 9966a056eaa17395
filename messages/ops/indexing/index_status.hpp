#pragma once

// An index is data, so the device sees it only after its request was launched, when that can no
// longer fail. A request that meets a bad index therefore stays inside its tensors, and records it
// in a small tensor, its status.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <cuactor/messages/sender.hpp>

namespace cuactor {

/// A new status, of shape [2], for the `status` field of any number of requests. If you `keep` it,
/// it is clear again after each restart, and needs no hook.
[[nodiscard]] Tensor<std::int64_t> index_status(const Sender& sender);

/// `count` statuses in one tensor, of shape [count, 2]. Number `i` is `slice(0, i, i + 1)`.
[[nodiscard]] Tensor<std::int64_t> index_statuses(const Sender& sender, std::int64_t count);

/// Downloads and clears a status, or several, as they are after all requests sent so far. Fails
/// with `invalid_argument` if one of those met a bad index since the last check.
[[nodiscard]] Future<void> check_indices(const Sender& sender, const Tensor<std::int64_t>& status);

/// What a status has recorded.
struct BadIndex {
  std::int64_t index = 0;
  std::int64_t axis_size = 0;

  bool operator==(const BadIndex&) const = default;
};

/// As in "index 50000 is outside an axis of size 49152".
std::string to_string(const BadIndex& bad);

/// Like `check_indices`, but gives what each of the statuses held.
[[nodiscard]] Future<std::vector<std::optional<BadIndex>>> take_bad_indices(
    const Sender& sender, const Tensor<std::int64_t>& statuses);

/// The same for statuses that you have downloaded yourself, as part of a graph for example.
std::vector<std::optional<BadIndex>> bad_indices_in(std::span<const std::int64_t> statuses);

namespace detail {

/// The status as a field of a request. It counts as written and not as read, so that the mark of
/// one failed request never fails the others that share it. It is optional only so that
/// `check_index_status` can say what to do.
inline Field reports_to(Tensor<std::int64_t>& status) {
  return writes("status", status).optional();
}

inline Field reads_indices(const char* name, AnyTensor& indices) {
  return reads(name, indices).of(dtypes::index);
}

/// What `compute` gives for a request that updates `output` in place, and so cannot allocate it.
template <ElementOrAny T>
Tensor<T> existing_output(OutputMaker& maker, const char* name, Tensor<T>& output) {
  return maker.make(output, shape_of_input(name, Tensors::ref(output)), output.dtype());
}

}  // namespace detail
}  // namespace cuactor
