#pragma once

#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/indexing/addressing.hpp>
#include <cuactor/kernels/indexing/chunks.hpp>

namespace cuactor::detail {

/// Writes one chunk or bundle of y, for a gather of any form. The tensors are x, indices, y and
/// status.
struct GatherJob {
  static Addressing addressing_of(const Arguments& arguments);
  static GatherJob of(const Arguments& arguments, const Addressing& addressing);

  [[nodiscard]] std::int64_t count() const { return steps.count(); }
  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const { take(steps.at(index)); }

  CUACTOR_HOST_DEVICE void take(const OffsetCalculator<3>::Offsets& step) const {
    const auto [in_y, in_x, in_indices] = step;
    if (const Lookups::Target target = lookups.find(in_indices); target.is_good) {
      mover.move(in_y, in_x + target.offset, chunks);
    } else {
      mover.fill(in_y, chunks);
    }
  }

  OffsetCalculator<3> steps;
  Lookups lookups;
  ChunkMover mover;
  Chunks chunks;
};

/// A single element keeps too few bytes in flight for the two waits, for its index and then for
/// itself. So this gathers one from each part of a row. A lookup must be one index.
template <class Bits>
struct GatherPartsJob : GatherJob {
  static constexpr int part_count = 4;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): jobs are called by their type
  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    const auto at = steps.at(index);
    std::int64_t given[part_count];
    static_for<part_count>(
        [&](int part) { given[part] = lookups.indices[at[2] + (part * parts.indices)]; });
    Bits loaded[part_count] = {};
    bool all_good = true;
    static_for<part_count>([&](int part) {
      const std::int64_t along = index_from_start(given[part], lookups.sizes[0]);
      all_good = all_good && along >= 0;
      if (along >= 0) {
        loaded[part] = x[at[1] + (part * parts.indexed) + (along * lookups.strides[0])];
      }
    });
    static_for<part_count>([&](int part) { y[at[0] + (part * parts.dense)] = loaded[part]; });
    if (all_good) {
      return;
    }
    static_for<part_count>([&](int part) {
      if (index_from_start(given[part], lookups.sizes[0]) < 0) {
        lookups.status.report(given[part], lookups.sizes[0]);
        mover.fill(at[0] + (part * parts.dense), Chunks{});
      }
    });
  }

  RowParts parts;
  const Bits* x;
  Bits* y;
};

/// Calls `run(job)` once, for the arguments of `gather_kernel`.
template <class Run>
void run_gather(const Arguments& arguments, const Run& run) {
  const TensorView& x = arguments.tensors[0];
  const TensorView& y = arguments.tensors[2];
  Addressing addressing = GatherJob::addressing_of(arguments);
  visit_width(y.dtype, [&]<class Bits>() {
    using Job = GatherPartsJob<Bits>;
    if (addressing.lookups.axes == 1 && addressing.can_split_rows(Job::part_count)) {
      const RowParts parts = addressing.split_rows(Job::part_count);
      run(Job{GatherJob::of(arguments, addressing), parts, static_cast<const Bits*>(x.data),
              static_cast<Bits*>(y.data)});
    } else {
      run(GatherJob::of(arguments, addressing));
    }
  });
}

extern const Kernel gather_kernel;
Result<void> gather_on_cuda(DeviceStream& stream, const Arguments& arguments);

}  // namespace cuactor::detail
