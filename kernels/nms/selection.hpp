#pragma once

// Selects the boxes of one list, with one block of threads. See problem.hpp for what a block is.
//
// Greedy selection is serial: whether a box stays depends on which better ones stayed. A matrix of
// all overlaps would be parallel, but quadratic in memory. So the sorted candidates are taken 32 at
// a time. All threads compare them with each other and with the boxes selected so far, and one
// thread then decides the 32 from the resulting bits.

#include <algorithm>
#include <cstdint>

#include <cuactor/kernels/common/any_element.hpp>
#include <cuactor/kernels/core/workspace.hpp>
#include <cuactor/kernels/nms/boxes.hpp>
#include <cuactor/kernels/nms/problem.hpp>

namespace cuactor::detail {

template <class Real>
class NmsSelection {
 public:
  using Candidate = NmsCandidate<Real>;
  using Rectangle = NmsRectangle<Real>;
  static constexpr int chunk = 32;
  static constexpr int shared_candidates = 2048;

  /// What the threads of a block share. A GPU has it in shared memory.
  struct Shared {
    /// The candidates, if there are no more than this holds.
    Candidate candidates[shared_candidates];
    Rectangle rectangles[chunk];
    /// Bit `j` of word `i` says that candidate `i` of the chunk overlaps the later candidate `j`.
    std::uint32_t overlaps[chunk];
    /// A bit for each candidate of the chunk that overlaps a box selected from an earlier one.
    std::uint32_t suppressed;
    std::int32_t found;
    std::int32_t selected;
  };

  NmsSelection(const Arguments& arguments, const NmsProblem& problem, void* workspace)
      : problem_(problem),
        given_(arguments.parameters<NmsParameters>()),
        boxes_(arguments.tensors[0]),
        scores_(arguments.tensors[1]),
        counts_(static_cast<std::int64_t*>(workspace)),
        candidates_(static_cast<Candidate*>(after(workspace, problem.candidates_at))),
        rectangles_(static_cast<Rectangle*>(after(workspace, problem.rectangles_at))),
        selections_(static_cast<std::int32_t*>(after(workspace, problem.selections_at))) {
    std::ranges::copy(arguments.tensors[0].strides, box_strides_);
    std::ranges::copy(arguments.tensors[1].strides, score_strides_);
  }

  /// Every thread of the block must call it.
  template <class Block>
  CUACTOR_HOST_DEVICE void select(const Block& block, Shared& shared, std::int64_t list) const {
    block.for_each(1, [&](int) { shared.found = shared.selected = 0; });
    Candidate* candidates = candidates_ + (list * problem_.boxes);
    filter(block, shared, list, candidates);
    const int found = shared.found;
    if (found <= shared_candidates) {
      block.for_each(found, [&](int index) { shared.candidates[index] = candidates[index]; });
      candidates = shared.candidates;
    }
    sort(block, candidates, found);
    for (int start = 0; start < found && shared.selected < problem_.most; start += chunk) {
      select_from_chunk(block, shared, list, candidates + start, std::min(found - start, +chunk));
    }
    block.for_each(1, [&](int) { counts_[list] = shared.selected; });
  }

 private:
  /// Writes the boxes that pass the score threshold to `candidates`, in any order.
  template <class Block>
  CUACTOR_HOST_DEVICE void filter(const Block& block, Shared& shared, std::int64_t list,
                                  Candidate* candidates) const {
    const std::int64_t first = (list / problem_.classes * score_strides_[0]) +
                               (list % problem_.classes * score_strides_[1]);
    const auto threshold = static_cast<Real>(given_.score_threshold);
    block.for_each(problem_.boxes, [&](std::int32_t box) {
      const auto score = scores_.load<Real>(first + (box * score_strides_[2]));
      if (given_.has_score_threshold == 0 || score > threshold) {
        candidates[block.increment(shared.found)] = {score, box};
      }
    });
  }

  /// A bitonic sort in which every comparison puts the better candidate first. The places from
  /// `count` up to a power of two can then be left out, as if they held the worst.
  template <class Block>
  CUACTOR_HOST_DEVICE static void sort(const Block& block, Candidate* candidates, int count) {
    for (int run = 1; run < count; run *= 2) {
      // Merges pairs of sorted runs. The first round compares mirror images.
      for (int distance = run; distance > 0; distance /= 2) {
        const int flipped_bits = distance == run ? (2 * run) - 1 : distance;
        block.for_each((count + distance) / 2, [&](int pair) {
          const int low = (2 * pair) - (pair & (distance - 1));
          const int high = low ^ flipped_bits;
          if (high < count) {
            const Candidate first = candidates[low];
            const Candidate second = candidates[high];
            if (second.precedes(first)) {
              candidates[low] = second;
              candidates[high] = first;
            }
          }
        });
      }
    }
  }

  template <class Block>
  CUACTOR_HOST_DEVICE void select_from_chunk(const Block& block, Shared& shared, std::int64_t list,
                                             const Candidate* candidates, int count) const {
    Rectangle* rectangles = rectangles_ + (list * problem_.most);
    std::int32_t* selections = selections_ + (list * problem_.most);
    const std::int64_t earlier = shared.selected;
    block.for_each(count, [&](int index) {
      shared.rectangles[index] = rectangle(list / problem_.classes, candidates[index].box);
      shared.overlaps[index] = 0;
      if (index == 0) {
        shared.suppressed = 0;
      }
    });

    // Each candidate meets the boxes that were selected earlier, and then those before it here.
    const auto threshold = static_cast<Real>(given_.iou_threshold);
    block.for_each((earlier + count) * chunk, [&](std::int64_t pair) {
      const auto own = static_cast<int>(pair % chunk);
      const std::int64_t other = pair / chunk;
      const std::int64_t in_chunk = other - earlier;
      if (own < count && in_chunk < own) {
        const Rectangle better = in_chunk < 0 ? rectangles[other] : shared.rectangles[in_chunk];
        if (better.overlaps(shared.rectangles[own], threshold)) {
          block.set_bits(in_chunk < 0 ? shared.suppressed : shared.overlaps[in_chunk], 1U << own);
        }
      }
    });

    block.for_each(1, [&](int) {
      std::uint32_t suppressed = shared.suppressed;
      std::int32_t selected = shared.selected;
      for (int index = 0; index < count && selected < problem_.most; ++index) {
        if ((suppressed & (1U << index)) == 0) {
          suppressed |= shared.overlaps[index];
          rectangles[selected] = shared.rectangles[index];
          selections[selected++] = candidates[index].box;
        }
      }
      shared.selected = selected;
    });
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE Rectangle rectangle(std::int64_t sample,
                                                        std::int32_t box) const {
    const std::int64_t first = (sample * box_strides_[0]) + (box * box_strides_[1]);
    const auto number = [&](int which) {
      return boxes_.load<Real>(first + (which * box_strides_[2]));
    };
    return Rectangle::of(given_.format, number(0), number(1), number(2), number(3));
  }

  NmsProblem problem_;
  NmsParameters given_;
  AnyElements boxes_;
  AnyElements scores_;
  std::int64_t box_strides_[3]{};
  std::int64_t score_strides_[3]{};
  std::int64_t* counts_;
  Candidate* candidates_;
  Rectangle* rectangles_;
  std::int32_t* selections_;
};

}  // namespace cuactor::detail
