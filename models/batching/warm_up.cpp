#include <algorithm>
#include <chrono>
#include <functional>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/models/batching/made_up.hpp>
#include <cuactor/models/batching/probe.hpp>
#include <cuactor/models/batching/warm_up.hpp>

namespace cuactor::detail::ir {
namespace {

std::vector<std::int64_t> lengths_to_warm(const PaddedAxis& axis) {
  return axis.lengths.empty() ? std::vector<std::int64_t>{16, 32, 64, 128, 256, 512} : axis.lengths;
}

/// The first guess that the model's nodes accept. It fails only if nothing was guessed.
Result<std::optional<MadeUpShapes>> accepted_shapes(BatchRules& rules,
                                                    const std::vector<InputShape>& given) {
  Program& program = rules.session()->program();
  for (std::size_t attempt = 0; attempt < guessed_sizes.size(); ++attempt) {
    std::optional<MadeUpShapes> made = made_up_shapes(rules, given, guessed_sizes[attempt]);
    if (!made) {
      continue;
    }
    if (made->has_guess && rules.is_padding()) {
      for (const PaddedAxis& axis : rules.padding().axes) {
        const std::vector<std::int64_t> lengths = lengths_to_warm(axis);
        axis.set_length(made->shapes, lengths[std::min(attempt, lengths.size() - 1)]);
      }
    }
    const Result<void> accepted = guarded([&] {
      program.segment(program.file().graph, 0, shapes_as_values(program.file(), made->shapes));
      return Result<void>{};
    });
    if (accepted) {
      return made;
    }
    if (!made->has_guess) {
      return accepted.error();
    }
  }
  return std::optional<MadeUpShapes>();
}

Result<void> run_made_up(ModelBatcher& model, const Shapes& shapes) {
  // A loop may never end on such values.
  const SendOptions options{.deadline = Clock::now() + std::chrono::minutes(1)};
  for (const MadeUp style : {MadeUp::positive, MadeUp::main_alone, MadeUp::zeros}) {
    const Result<RunResult> run =
        model.run_aside(Goal::host_outputs, made_up_inputs(model.rules(), shapes, style), options);
    if (run || run.error().code == ErrorCode::deadline_exceeded) {
      break;
    }
    if (run.error().code != ErrorCode::invalid_argument) {
      return run.error();
    }
  }
  return {};
}

/// `shapes` with each combination of the padded lengths, the shortest first, but at most `most`.
std::vector<Shapes> padded_variants(const BatchRules& rules, const Shapes& shapes,
                                    std::size_t most) {
  std::vector<Shapes> variants{shapes};
  for (const PaddedAxis& axis : rules.padding().axes) {
    std::vector<Shapes> longer;
    for (const std::int64_t length : lengths_to_warm(axis)) {
      for (std::size_t index = 0; index < variants.size() && longer.size() < most; ++index) {
        axis.set_length(longer.emplace_back(variants[index]), length);
      }
    }
    variants = std::move(longer);
  }
  return variants;
}

/// The shapes of the batches that will recur, as many as the caches hold.
std::vector<Shapes> batches_to_warm(BatchRules& rules, const Shapes& shapes) {
  const ModelOptions& options = rules.session()->program().options();
  const std::size_t most = std::min(options.graph_cache_size, options.segment_cache_size);
  if (rules.proofs().why_not_batched() || std::ranges::any_of(shapes, &Dims::empty)) {
    return {shapes};
  }
  std::vector<Shapes> batches;
  const Shapes row = with_rows(shapes, 1);
  for (const Shapes& variant :
       rules.is_padding() ? padded_variants(rules, row, most) : std::vector<Shapes>{row}) {
    const std::optional<Placement> placed = rules.place(variant);
    for (const std::size_t size : placed ? rules.sizes_for(*placed) : std::vector<std::size_t>()) {
      if (batches.size() < most && (size == 1 || rules.proofs().prove(variant, {size}))) {
        batches.push_back(with_rows(variant, size));
      }
    }
  }
  return batches;
}

Result<void> record_batches(const std::shared_ptr<ModelBatcher>& held, const Shapes& shapes) {
  ModelBatcher& model = *held;
  const ModelFile& file = model.session()->file();
  std::vector<Shapes> batches = batches_to_warm(model.rules(), shapes);
  // The largest first, so that the graphs' pool need not grow for each.
  std::ranges::reverse(batches);
  for (const Shapes& batch : batches) {
    // Once the last `Model` is dropped, further graphs would only keep its memory.
    if (held.use_count() == 1) {
      break;
    }
    const Result<RunResult> prepared =
        model.run_aside(Goal::preparation, shapes_as_values(file, batch));
    // One that the model refuses, or that finds no memory, is split or runs unpadded if it comes.
    if (!prepared && is_device_failure(prepared.error()) &&
        prepared.error().code != ErrorCode::out_of_memory) {
      return prepared.error();
    }
  }
  return {};
}

Result<void> warm_up_here(const std::shared_ptr<ModelBatcher>& held,
                          const std::vector<InputShape>& given, bool is_thorough) {
  ModelBatcher& model = *held;
  BatchRules& rules = model.rules();
  if (!given.empty()) {
    CUACTOR_TRY(probe_batching(model, given));
  }
  const Result<std::optional<MadeUpShapes>> accepted = accepted_shapes(rules, given);
  CUACTOR_TRY(accepted);
  rules.start_filling_singles();
  if (const std::optional<MadeUpShapes>& made = *accepted) {
    CUACTOR_TRY(run_made_up(model, made->shapes));
    // A graph for a guess would never be used.
    if (is_thorough && !(rules.is_padding() ? made->has_unpadded_guess : made->has_guess)) {
      CUACTOR_TRY(record_batches(held, made->shapes));
    }
  }
  return model.session()->status();
}

}  // namespace

Future<void> warm_up(std::shared_ptr<ModelBatcher> model, std::vector<InputShape> given,
                     bool is_thorough) {
  if (const Result<void> allowed = model->check_caller(); !allowed) {
    return Futures::settled<void>(within(model->session()->file().name, allowed.error()));
  }
  Future<void> turn = model->session()->new_strand_turn();
  return std::move(turn).then([held = std::move(model), given = std::move(given),
                               is_thorough](const Result<void>& /*turn*/) mutable {
    const std::shared_ptr<ModelBatcher> batcher = std::move(held);
    const Result<void> warmed = guarded([&] { return warm_up_here(batcher, given, is_thorough); });
    return warmed ? warmed : within(batcher->session()->file().name, warmed.error());
  });
}

}  // namespace cuactor::detail::ir
