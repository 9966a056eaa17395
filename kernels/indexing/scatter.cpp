#include <algorithm>
#include <array>
#include <memory>

#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/core/workspace.hpp>
#include <cuactor/kernels/indexing/jobs.hpp>
#include <cuactor/kernels/indexing/scatter.hpp>

namespace cuactor::detail {
namespace {

std::size_t scatter_table_bytes(std::int64_t entries, std::size_t entry_bytes) {
  return aligned_size(std::min(static_cast<std::size_t>(entries) * entry_bytes, beyond_any_device));
}

void scatter_on_host(const Arguments& arguments) {
  const ScatterSchedule schedule(arguments);
  const auto workspace = std::make_unique_for_overwrite<std::byte[]>(schedule.workspace_bytes());
  schedule.for_each_pass(workspace.get(), [](const auto& job) { run_job_on_host(job); });
}

}  // namespace

ScatterSchedule::ScatterSchedule(const Arguments& arguments)
    : updates_(&arguments.tensors.front()),
      destination_(&arguments.tensors[2]),
      // Without updates, the pass that replaces them only checks the indices.
      reduction_(updates_->count() == 0 ? ScatterReduction::none
                                        : arguments.parameters<IndexingParameters>().reduction),
      addressing_(Addressing::of(
          {*updates_, *destination_, arguments.tensors[1], arguments.tensors[3]},
          arguments.parameters<IndexingParameters>(), reduction_ == ScatterReduction::none)) {
  const bool reduces = reduction_ != ScatterReduction::none;
  if (reduces) {
    split_long_slices();
  }
  const bool can_repeat = arguments.parameters<IndexingParameters>().unique_indices == 0 &&
                          Layout{addressing_.lookup_shape}.count() > addressing_.groups;
  if (!can_repeat || updates_->count() == 0 || destination_->count() == 0) {
    return;
  }
  const DType dtype = destination_->dtype;
  const DType computed_in = visit_compute_type(dtype, []<class Real>() { return dtype_of<Real>; });
  if (reduces && reduction_ != ScatterReduction::mean && dtype == computed_in) {
    route_ = ScatterRoute::atomic;
    return;
  }
  route_ = ScatterRoute::tallied;
  std::int64_t slots = addressing_.groups;
  for (std::size_t axis = 0; axis < addressing_.lookups.axes; ++axis) {
    slots *= addressing_.lookups.sizes[axis];
  }
  owners_bytes_ = scatter_table_bytes(slots, sizeof(std::int64_t));
  if (reduces) {
    counts_bytes_ = owners_bytes_;
    totals_bytes_ = scatter_table_bytes(updates_->count(), size_of(computed_in));
  }
}

// Finding its place takes a step longer than reducing an element does, so fewer steps are faster
// for as long as they fill a GPU.
void ScatterSchedule::split_long_slices() {
  constexpr std::int64_t least_steps = 1 << 16;
  for (const int parts : {8, 4, 2}) {
    if (addressing_.can_split_rows(parts) && updates_->count() / parts >= least_steps &&
        addressing_.lookup.strides[updates_->rank() - 1] == 0) {
      parts_ = addressing_.split_rows(parts);
      return;
    }
  }
}

ScatterSteps ScatterSchedule::steps_in(void* workspace) const {
  const Layout numbers = Layout::packed(addressing_.dense.shape);
  // The axes of the lookups lie together, so the last of them gives the distance.
  std::int64_t between_lookups = 0;
  for (std::size_t axis = 0; axis < numbers.rank(); ++axis) {
    between_lookups =
        addressing_.lookup.strides[axis] == 0 ? between_lookups : numbers.strides[axis];
  }
  const auto table = [&](std::size_t start, std::size_t bytes) {
    return bytes == 0 ? nullptr : static_cast<std::int64_t*>(after(workspace, start));
  };
  return {OffsetCalculator<6>({&numbers, &addressing_.dense, &addressing_.indexed,
                               &addressing_.indices, &addressing_.lookup, &addressing_.group}),
          between_lookups,
          addressing_.lookups,
          {table(0, owners_bytes_), table(owners_bytes_, counts_bytes_)}};
}

TallyJob ScatterSchedule::tally_job(const SlotTally& tally) const {
  const Layout lookups{addressing_.lookup_shape, addressing_.lookup.strides};
  return {OffsetCalculator<3>({&lookups, &addressing_.indices, &addressing_.group}),
          addressing_.lookups, tally, true};
}

void* ScatterSchedule::totals_in(void* workspace) const {
  return route_ == ScatterRoute::tallied ? after(workspace, owners_bytes_ + counts_bytes_)
                                         : destination_->data;
}

std::span<const ScatterPass> ScatterSchedule::reducing_passes() const {
  static constexpr std::array direct{ScatterPass::direct};
  static constexpr std::array by_owners{ScatterPass::start, ScatterPass::accumulate,
                                        ScatterPass::finish};
  if (route_ == ScatterRoute::atomic) {
    return direct;
  }
  return std::span(by_owners).first(route_ == ScatterRoute::unique ? 1 : by_owners.size());
}

const Kernel scatter_kernel{.mock = {.build = build_on_host<scatter_on_host>},
                            .cuda = {.build = CUACTOR_IF_CUDA(plan_scatter_on_cuda)},
                            .name = "scatter"};

}  // namespace cuactor::detail
