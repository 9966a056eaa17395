#pragma once

// When indices repeat, several threads have an update for one element. A GPU has no atomic
// operation on a single byte, and those on two bytes round after each step. So a tally first names
// one of those updates as the owner, and only that one writes the element. Without a reduction it
// is the last update, which makes every run alike. With one, the others join a wide total that the
// owner keeps in the workspace.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include <cuactor/kernels/common/any_element.hpp>
#include <cuactor/kernels/indexing/scatter_jobs.hpp>

namespace cuactor::detail {

enum class ScatterRoute : std::uint8_t {
  unique,   ///< No index repeats, so one plain pass will do.
  atomic,   ///< One pass of atomic operations on the destination, which is wide enough for them.
  tallied,  ///< Owners write.
};

/// The passes of a scatter of any form. The tensors are updates, indices, destination and status.
class ScatterSchedule {
 public:
  explicit ScatterSchedule(const Arguments& arguments);

  [[nodiscard]] ScatterRoute route() const { return route_; }
  [[nodiscard]] std::size_t workspace_bytes() const {
    return owners_bytes_ + counts_bytes_ + totals_bytes_;
  }

  /// Calls `run(job)` for each pass, in order.
  template <class Run>
  void for_each_pass(void* workspace, const Run& run) const {
    const ScatterSteps steps = steps_in(workspace);
    if (route_ == ScatterRoute::tallied) {
      TallyJob tally = tally_job(steps.tally);
      for (const bool clears : {true, false}) {
        tally.clears = clears;
        run(tally);
      }
    }
    if (reduction_ == ScatterReduction::none) {
      return run(ReplaceJob{steps, ChunkMover(*destination_, *updates_), addressing_.chunks});
    }
    visit_compute_type(destination_->dtype, [&]<class Real>() {
      ScatterReduceJob<Real> job{steps,
                                 ScatterPass::start,
                                 reduction_,
                                 destination_->dtype,
                                 updates_->data,
                                 destination_->data,
                                 static_cast<Real*>(totals_in(workspace)),
                                 parts_};
      for (const ScatterPass pass : reducing_passes()) {
        job.pass = pass;
        run(job);
      }
    });
  }

 private:
  void split_long_slices();
  [[nodiscard]] ScatterSteps steps_in(void* workspace) const;
  [[nodiscard]] TallyJob tally_job(const SlotTally& tally) const;
  [[nodiscard]] void* totals_in(void* workspace) const;
  [[nodiscard]] std::span<const ScatterPass> reducing_passes() const;

  const TensorView* updates_;
  const TensorView* destination_;
  ScatterReduction reduction_;
  Addressing addressing_;
  RowParts parts_;
  ScatterRoute route_ = ScatterRoute::unique;
  std::size_t owners_bytes_ = 0;
  std::size_t counts_bytes_ = 0;
  std::size_t totals_bytes_ = 0;
};

extern const Kernel scatter_kernel;
Result<std::unique_ptr<Plan>> plan_scatter_on_cuda(Context& context, const Arguments& arguments);

}  // namespace cuactor::detail
