#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <set>
#include <span>
#include <vector>

#include <cuactor/models/run/constants.hpp>
#include <cuactor/models/specialize/segment.hpp>

namespace cuactor::detail::ir {

struct SentSegment {
  /// One for each of the segment's outputs, with any strides. A known one is not set.
  std::vector<AnyTensor> outputs{};
  /// One index status for each step that checks indices. Not set if there is none.
  Tensor<std::int64_t> statuses{};
};

/// Sends the requests of a segment's steps to a stream or a recorder, with a tensor for each of its
/// inputs. It computes the constants that `constants` lacks, and puts all that it needs into
/// `held`. `after_step` may be empty. A step that is `left_out` hands on its first input as its
/// output. It throws `Exception` if an operator does.
SentSegment send_segment(const Sender& to, const Segment& segment, std::vector<AnyTensor> inputs,
                         Constants& constants, HeldConstants& held,
                         const std::function<void(const Step&)>& after_step = {},
                         const std::set<std::size_t>& left_out = {});

/// Fails, with the node's name, if the downloaded `SentSegment::statuses` hold a bad index.
Result<void> check_statuses(const Segment& segment, std::span<const std::int64_t> statuses);

}  // namespace cuactor::detail::ir
