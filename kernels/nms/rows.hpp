#pragma once

// Joins the lists' selections into the rows of the output, for the host and CUDA alike.

#include <algorithm>
#include <cstdint>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/core/workspace.hpp>
#include <cuactor/kernels/nms/problem.hpp>

namespace cuactor::detail {

class NmsRows {
 public:
  /// The lists are summed in so many stretches, side by side.
  static constexpr int stretches = 64;

  struct Shared {
    std::int64_t sums[stretches];
  };

  NmsRows(const Arguments& arguments, const NmsProblem& problem, void* workspace)
      : problem_(problem),
        ends_(static_cast<std::int64_t*>(workspace)),
        selections_(static_cast<const std::int32_t*>(after(workspace, problem.selections_at))),
        selected_(static_cast<std::int64_t*>(arguments.tensors[2].data)),
        row_stride_(arguments.tensors[2].strides[0]),
        column_stride_(arguments.tensors[2].strides[1]),
        count_(static_cast<std::int64_t*>(arguments.tensors[3].data)) {}

  /// Turns each list's count into the row at which the list ends, and writes the total. One block
  /// does it. See problem.hpp for what a block is.
  template <class Block>
  CUACTOR_HOST_DEVICE void accumulate(const Block& block, Shared& shared) const {
    const std::int64_t length = divide_up(problem_.lists, stretches);
    const auto end_of = [&](int stretch) {
      return std::min((stretch + 1) * length, problem_.lists);
    };
    block.for_each(stretches, [&](int stretch) {
      std::int64_t sum = 0;
      for (std::int64_t list = stretch * length; list < end_of(stretch); ++list) {
        sum += ends_[list];
      }
      shared.sums[stretch] = sum;
    });
    block.for_each(stretches, [&](int stretch) {
      std::int64_t sum = 0;
      for (int earlier = 0; earlier < stretch; ++earlier) {
        sum += shared.sums[earlier];
      }
      for (std::int64_t list = stretch * length; list < end_of(stretch); ++list) {
        sum += ends_[list];
        ends_[list] = sum;
      }
      if (stretch == stretches - 1) {
        *count_ = sum;
      }
    });
  }

  /// Writes one row of the output, after `accumulate`.
  CUACTOR_HOST_DEVICE void operator()(std::int64_t row) const {
    std::int64_t* const columns = selected_ + (row * row_stride_);
    if (row >= *count_) {
      columns[0] = columns[column_stride_] = columns[2 * column_stride_] = -1;
      return;
    }
    // A binary search for the first list that ends after this row.
    std::int64_t list = 0;
    for (std::int64_t last = problem_.lists - 1; list < last;) {
      const std::int64_t middle = (list + last) / 2;
      if (ends_[middle] > row) {
        last = middle;
      } else {
        list = middle + 1;
      }
    }
    const std::int64_t place = row - (list == 0 ? 0 : ends_[list - 1]);
    columns[0] = list / problem_.classes;
    columns[column_stride_] = list % problem_.classes;
    columns[2 * column_stride_] = selections_[(list * problem_.most) + place];
  }

 private:
  NmsProblem problem_;
  std::int64_t* ends_;
  const std::int32_t* selections_;
  std::int64_t* selected_;
  std::int64_t row_stride_;
  std::int64_t column_stride_;
  std::int64_t* count_;
};

}  // namespace cuactor::detail
