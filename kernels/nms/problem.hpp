#pragma once

// A non-maximum suppression's sizes and workspace. It takes three steps: selection.hpp selects
// boxes for each list, which is one class of one sample, and rows.hpp has the two that write them
// out.
//
// The steps are written once for a block of threads, which is a single thread on the host. A block
// has these members:
//
//   for_each(count, function)  calls function(index) for each index, on any threads and in any
//                              order, and then waits for all threads
//   increment(counter)         adds one atomically, and gives the old value
//   set_bits(word, bits)       ors atomically

#include <cstddef>
#include <cstdint>

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/nms/parameters.hpp>

namespace cuactor::detail {

struct NmsProblem {
  /// For the arguments of `nms_kernel`.
  static NmsProblem of(const Arguments& arguments);

  /// Zero if nothing can be selected.
  std::int64_t lists = 0;
  std::int64_t classes = 0;
  std::int32_t boxes = 0;
  /// The most that one list can select.
  std::int32_t most = 0;

  /// Where the parts of the workspace start, in bytes. It begins with an i64 for each list: first
  /// how many boxes the list selected, and later how many it and all before it did.
  ///
  /// `boxes` candidates for each list.
  std::size_t candidates_at = 0;
  /// `most` rectangles for each list, and as many i32 box numbers: those that it selected.
  std::size_t rectangles_at = 0;
  std::size_t selections_at = 0;
  std::size_t workspace_bytes = 0;
};

}  // namespace cuactor::detail
