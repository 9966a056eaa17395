#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/messages/tensor/shapes.hpp>
#include <cuactor/service/batcher.hpp>
#include <cuactor/service/batching/buckets.hpp>
#include <cuactor/service/batching/driver.hpp>
#include <cuactor/service/batching/graph_runner.hpp>

namespace cuactor::detail {
namespace {

Result<void> check(const BatcherOptions& options) {
  CUACTOR_TRY(check_batch_options(options.max_batch, options.max_delay, options.buckets));
  if (options.input_shape.size() >= max_rank ||
      std::ranges::any_of(options.input_shape, [](std::int64_t size) { return size < 1; })) {
    return invalid("input_shape is {}, but must have at most {} sizes, each at least 1",
                   options.input_shape, max_rank - 1);
  }
  return check_limits(options.queue);
}

Result<BatchRecipe> make_recipe(const Device& device, const BatcherOptions& options, DType dtype) {
  CUACTOR_TRY(check(options));
  Dims shape{static_cast<std::int64_t>(options.max_batch)};
  for (const std::int64_t size : options.input_shape) {
    shape.push_back(size);
  }
  CUACTOR_TRY(packed_layout(shape, Format::row_major, dtype));

  static constinit std::atomic<std::uint64_t> unnamed{0};
  const std::string name =
      options.name.empty() ? fmt::format("batcher-{}", ++unnamed) : options.name;
  // The actor cannot wait for room, and `options.queue` bounds what it sends.
  constexpr QueueLimits unbounded{.requests = SIZE_MAX, .bytes = SIZE_MAX};
  const Result<Client> compute = device.client({.name = name, .queue = unbounded});
  CUACTOR_TRY(compute);
  const Result<Client> uploads = device.client({.name = name + "-uploads", .queue = unbounded});
  CUACTOR_TRY(uploads);
  return BatchRecipe{shape, dtype, buckets_up_to(options.max_batch, options.buckets), *compute,
                     *uploads};
}

}  // namespace

Result<BatcherHandle> BatcherHandle::start(const Device& device, const BatcherOptions& options,
                                           DType input, Model model) {
  const auto make = [&]() -> Result<BatcherHandle> {
    Result<BatchRecipe> recipe = make_recipe(device, options, input);
    CUACTOR_TRY(recipe);
    DeviceRecord& record = Handles::record(device);
    const auto counters =
        std::make_shared<BatchCounters>(record, recipe->compute.name(), options.max_batch);
    const auto runner =
        std::make_shared<GraphRunner>(device, std::move(*recipe), std::move(model), counters);
    const auto driver = std::make_shared<BatchDriver>(
        record, BatchPolicy{.queue = options.queue, .max_delay = options.max_delay}, runner,
        counters);
    CUACTOR_TRY(runner->prepare(driver->alarm()));
    CUACTOR_TRY(driver->start_actor());
    const auto dismiss = [driver, runner](BatchDriver* /*last*/) {
      runner->dismiss();
      driver->dismiss();
    };
    return BatcherHandle({driver.get(), dismiss}, *runner);
  };
  Result<BatcherHandle> made = guarded(make);
  return made ? std::move(made) : within("Batcher::start", made.error());
}

const std::shared_ptr<Strand>& BatcherHandle::strand() const {
  return runner_->strand();
}

BatcherStatistics BatcherHandle::statistics() const {
  const BatchTotals totals = driver_->totals();
  return {.batches = totals.counts.batches,
          .inputs = totals.counts.inputs,
          .unused_rows = totals.counts.unused_rows,
          .overlapped_batches = totals.overlapped_batches,
          .overloaded = totals.counts.overloaded,
          .load = driver_->load()};
}

bool BatcherHandle::submit(std::span<const std::byte> input, std::unique_ptr<BatchReply> reply,
                           const SendOptions& options, WhenFull when_full) const {
  const auto row = std::make_shared<RowInput>(runner_->traits(), std::move(reply), options);
  if (const Result<void> checked = runner_->check(input); !checked) {
    row->withdraw(checked.error());
    return false;
  }
  const auto fill = [&] { return runner_->fill(*row, input); };
  return driver_->submit(row, when_full, std::cref(fill));
}

}  // namespace cuactor::detail
