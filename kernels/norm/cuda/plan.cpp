#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include <cuactor/base/status.hpp>
#include <cuactor/device/cuda/modules.hpp>
#include <cuactor/kernels/copy/copy.hpp>
#include <cuactor/kernels/core/routes.hpp>
#include <cuactor/kernels/core/workspace.hpp>
#include <cuactor/kernels/fill/fill.hpp>
#include <cuactor/kernels/norm/cuda/passes.hpp>
#include <cuactor/kernels/norm/norm.hpp>

namespace cuactor::detail {
namespace {

constexpr std::int64_t slices_to_fill_a_gpu = 1 << 17;

Sweep matrix_of(std::int64_t rows, std::int64_t length, std::int64_t width) {
  return {.vectors = length % width == 0,
          .rows = rows,
          .length = length,
          .packs = divide_up(length, width)};
}

Sweep along_rows(Sweep sweep) {
  // Four neighbours read whole sectors. Longer slices spread their fixed cost further.
  const auto longest = [&] { return sweep.threads() < slices_to_fill_a_gpu ? 4 : 32; };
  while (2 * sweep.splits <= sweep.packs &&
         (sweep.splits < 4 || sweep.packs > longest() * sweep.splits)) {
    sweep.splits *= 2;
  }
  return sweep;
}

Sweep down_columns(Sweep sweep, std::int64_t slabs, const DeviceProperties& device) {
  // Short slices write many partial sums, and long ones lose digits in f32.
  constexpr std::int64_t shortest = 8;
  constexpr std::int64_t longest = 256;
  constexpr std::int64_t widest_band = 16;
  constexpr std::int64_t most_stacked = 32;
  sweep.down = true;
  sweep.ahead = 4;  // Along rows, prefetching is slower.
  sweep.slabs = slabs;
  sweep.rows /= slabs;
  sweep.band = static_cast<int>(divide_up(sweep.packs, divide_up(sweep.packs, widest_band)));
  // A block adds up its rows' sums before it writes them, which leaves the gather few.
  const std::int64_t most_splits = divide_up(sweep.rows, shortest);
  sweep.stacked = static_cast<int>(
      std::min<std::int64_t>({Sweep::most_block_threads / sweep.band, most_stacked, most_splits}));
  // If it can, all blocks run at once. A few more would run alone at the end.
  const std::int64_t resident =
      sweep.threads_per_block() * Sweep::resident_blocks * device.multiprocessors;
  const std::int64_t splits =
      std::min(resident / (slabs * sweep.bands() * sweep.band), most_splits);
  sweep.splits = sweep.stacked *
                 std::max(splits / sweep.stacked, divide_up(sweep.rows, longest * sweep.stacked));
  return sweep;
}

/// `kept` says which of sample, group and depth tell the jobs apart.
Gather gather_of(const NormProblem& problem, const Sweep& sweep, std::array<bool, 3> kept) {
  const std::int64_t parts = sweep.parts();
  const std::int64_t depth = problem.trailing && !sweep.down ? 1 : problem.depth;
  const std::int64_t channels = problem.groups * depth;
  const Dims shape{sweep.down ? sweep.slabs : problem.samples, problem.groups, depth, parts};
  const Dims partial = sweep.down ? Dims{channels * parts, depth, 1, channels}
                                  : Dims{channels * parts, depth * parts, parts, 1};
  const auto offset_calc = [&](bool jobs) {
    Dims part = shape;
    for (std::size_t axis = 0; axis < part.size(); ++axis) {
      if ((axis < kept.size() && kept[axis]) != jobs) {
        part[axis] = 1;
      }
    }
    const Layout partials{part, partial};
    const Layout channel{part, {0, depth, 1, 0}};
    const Layout set{part, {problem.set_of(1, 0), 1, 0, 0}};
    return OffsetCalculator<3>({&partials, &channel, &set});
  };
  return {offset_calc(true), offset_calc(false)};
}

/// Holding a set takes one run of whole packs, each within a channel or across channels only.
unsigned tile_threads_of_set(const NormProblem& problem, bool channels_last, std::int64_t width) {
  const bool flat = problem.positions == 1;
  if (problem.spans_batch || (channels_last && !flat) ||
      (flat ? problem.depth : problem.positions) % width != 0) {
    return 0;
  }
  return threads_for_tile(problem.set_size() / width);
}

constexpr const char* persistent_route = "own kernel, persistent";
constexpr const char* staged_route = "own kernel, in shared memory";

std::string route_of(const NormPasses& passes) {
  if (passes.tiling) {
    return fmt::format("{} {}", persistent_route,
                       passes.tiling->parts == 1 ? "within blocks" : "across blocks");
  }
  if (passes.staging) {
    return staged_route;
  }
  if (passes.row_threads != 0) {
    return "own kernel, row by row";
  }
  const char* swept = passes.sweep.down ? "down columns" : "along rows";
  return fmt::format("own kernel, {}", passes.tile_threads != 0 ? "in registers" : swept);
}

class EmptyNormPlan final : public Plan {
 public:
  [[nodiscard]] std::string route() const override { return "own kernel, fill"; }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* /*workspace*/) override {
    for (const EmptyNormOutput& output : outputs_of_empty_norm(arguments)) {
      Arguments fill{{arguments.tensors[output.slot]},
                     std::vector<std::byte>(sizeof(FillParameters))};
      visit_floating(fill.tensors[0].dtype, [&]<class T>() {
        const T value = convert<T>(output.value);
        std::memcpy(fill.parameter_bytes.data(), &value, sizeof value);
      });
      CUACTOR_TRY(fill_on_cuda(stream, fill));
    }
    return {};
  }
};

class NormPlan final : public Plan {
 public:
  NormPlan(const Arguments& arguments, const NormPasses& passes, Format format) : passes_(passes) {
    for (std::size_t slot = 0; slot < NormSlot::count; ++slot) {
      const TensorView& tensor = arguments.tensors[slot];
      const Format wanted = is_like_x(slot) ? format : Format::row_major;
      const bool in_packs = is_like_x(slot) || slot == NormSlot::scale ||
                            (slot == NormSlot::bias && !passes_.backward);
      if (tensor.present &&
          (!tensor.is_packed(wanted) || (in_packs && tensor.alignment() < vector_bytes))) {
        repacked_.push_back({slot, Layout::packed(tensor.shape, wanted), reserve(tensor.bytes())});
      }
    }
    if (const std::optional<Tiling>& tiling = passes_.tiling) {
      if (tiling->parts > 1) {
        partials_ = reserve(sizeof(PartialSums) * tiling->blocks * most_tile_channels);
      }
    } else if (passes_.tile_threads == 0 && !passes_.staging &&
               (passes_.backward || !passes_.problem.frozen)) {
      const std::int64_t partials = std::max(
          passes_.sweep.partials(), passes_.channel_sweep.value_or(passes_.sweep).partials());
      partials_ = reserve(static_cast<std::size_t>(partials) * sizeof(PartialSums));
      figures_ =
          reserve(static_cast<std::size_t>(passes_.problem.sets()) * sizeof(SetFigures<double>));
    }
  }

  [[nodiscard]] std::string route() const override {
    return route_of(passes_) + (repacked_.empty() ? "" : ", repacked");
  }
  [[nodiscard]] std::size_t workspace_bytes() const override { return workspace_bytes_; }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    auto* scratch = static_cast<std::byte*>(workspace);
    NormAddresses addresses{.partials = reinterpret_cast<PartialSums*>(scratch + partials_),
                            .figures = scratch + figures_};
    std::ranges::transform(arguments.tensors, addresses.tensors.begin(), &TensorView::data);
    const auto stand_in = [&](const Repacked& copy) {
      return TensorView{copy.layout, scratch + copy.offset, arguments.tensors[copy.slot].dtype};
    };
    for (const Repacked& copy : repacked_) {
      addresses.tensors[copy.slot] = scratch + copy.offset;
      if (!is_written(copy.slot) || is_running(copy.slot)) {
        CUACTOR_TRY(enqueue_copy(stream, arguments.tensors[copy.slot], stand_in(copy)));
      }
    }
    CUACTOR_TRY(launch_norm(stream, arguments.tensors[NormSlot::x].dtype, passes_, addresses));
    for (const Repacked& copy : repacked_) {
      if (is_written(copy.slot)) {
        CUACTOR_TRY(enqueue_copy(stream, stand_in(copy), arguments.tensors[copy.slot]));
      }
    }
    return {};
  }

 private:
  struct Repacked {
    std::size_t slot;
    Layout layout;
    std::size_t offset;
  };

  static bool is_running(std::size_t slot) {
    return slot == NormSlot::running_mean || slot == NormSlot::running_variance;
  }
  [[nodiscard]] bool is_like_x(std::size_t slot) const {
    return slot == NormSlot::x ||
           (passes_.backward
                ? slot == NormSlot::dx || slot == NormSlot::dy
                : slot == NormSlot::y || slot == NormSlot::residual || slot == NormSlot::sum);
  }
  [[nodiscard]] bool is_written(std::size_t slot) const {
    if (passes_.backward) {
      return slot == NormSlot::dx || slot == NormSlot::dscale || slot == NormSlot::dbias;
    }
    return slot == NormSlot::y || slot == NormSlot::sum || slot == NormSlot::mean ||
           slot == NormSlot::inverse_deviation || (is_running(slot) && !passes_.problem.frozen);
  }

  std::size_t reserve(std::size_t bytes) {
    const std::size_t offset = workspace_bytes_;
    workspace_bytes_ += aligned_size(bytes);
    return offset;
  }

  NormPasses passes_;
  std::vector<Repacked> repacked_;
  std::size_t workspace_bytes_ = 0;
  std::size_t partials_ = 0;
  std::size_t figures_ = 0;
};

}  // namespace

NormPasses NormPasses::of(const NormProblem& problem, bool backward, bool channels_last,
                          DType dtype, const DeviceProperties& device) {
  const auto width = static_cast<std::int64_t>(vector_bytes / size_of(dtype));
  const Sweep by_positions =
      matrix_of(problem.samples * problem.channels(), problem.positions, width);
  const Sweep by_channels =
      matrix_of(problem.samples * problem.positions, problem.channels(), width);
  Sweep sweep;
  std::optional<Sweep> channel_sweep;
  if (problem.trailing) {
    sweep = along_rows(by_channels);
    if (backward) {
      channel_sweep = down_columns(by_channels, 1, device);
    }
  } else if (channels_last || problem.positions == 1) {
    sweep = down_columns(by_channels, problem.spans_batch ? 1 : problem.samples, device);
  } else {
    sweep = along_rows(by_positions);
  }
  return {
      .problem = problem,
      .backward = backward,
      .group_distance = problem.depth * (channels_last ? 1 : problem.positions),
      .tile_threads = backward ? 0 : tile_threads_of_set(problem, channels_last, width),
      .row_threads = backward && problem.trailing ? tile_threads_of_set(problem, false, width) : 0,
      .sweep = sweep,
      .channel_sweep = channel_sweep,
      .by_set = gather_of(problem, sweep, {!problem.spans_batch, true, false}),
      .by_channel = gather_of(problem, channel_sweep.value_or(sweep), {false, true, true})};
}

Result<std::unique_ptr<Plan>> build_norm_on_cuda(Context& context, const Arguments& arguments) {
  const TensorView& x = arguments.tensors[NormSlot::x];
  if (x.count() == 0) {
    return std::unique_ptr<Plan>(std::make_unique<EmptyNormPlan>());
  }
  const NormProblem problem = NormProblem::of(arguments);
  const bool channels_last = !problem.trailing && !x.is_packed() && x.strides[1] == 1;
  const auto parameters = arguments.parameters<NormParameters>();
  const NormPasses plain = NormPasses::of(problem, parameters.backward != 0, channels_last, x.dtype,
                                          context.properties());
  const auto plan = [&](const NormPasses& passes) -> Result<std::unique_ptr<Plan>> {
    return std::unique_ptr<Plan>(std::make_unique<NormPlan>(
        arguments, passes, channels_last ? Format::channels_last : Format::row_major));
  };
  const Route plain_route{route_of(plain), [&] { return plan(plain); }};
  if (!plain.backward && plain.tile_threads == 0 && !problem.spans_batch && problem.positions > 1) {
    const auto staged = [&]() -> Result<std::unique_ptr<Plan>> {
      const Result<Staging> staging =
          Staging::of(problem, channels_last, x.dtype, context.properties(), loaded_architecture());
      CUACTOR_TRY(staging);
      CUACTOR_TRY(prepare_staged_norm(x.dtype));
      NormPasses passes = plain;
      passes.staging = *staging;
      return plan(passes);
    };
    return first_route(context, {{staged_route, staged}, plain_route});
  }
  if (parameters.persistent == 0) {
    return plan(plain);
  }
  const auto persistent = [&]() -> Result<std::unique_ptr<Plan>> {
    const DeviceProperties& device = context.properties();
    const Result<Tiling> tiling =
        Tiling::of(problem, plain.backward, channels_last, x.dtype, device);
    CUACTOR_TRY(tiling);
    CUACTOR_TRY(prepare_persistent_norm(device, x.dtype, plain.backward));
    NormPasses passes = plain;
    passes.tiling = *tiling;
    return plan(passes);
  };
  return first_route(context, {{persistent_route, persistent}, plain_route});
}

}  // namespace cuactor::detail
