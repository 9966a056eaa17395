#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/messages/tensor/shapes.hpp>
#include <cuactor/service/batcher.hpp>
#include <cuactor/service/batching/driver.hpp>

namespace cuactor::detail {
namespace {

constexpr std::size_t largest_batch = 65536;

Result<void> check(const BatcherOptions& options) {
  if (options.max_batch < 1 || options.max_batch > largest_batch) {
    return invalid("max_batch is {}, but must be from 1 to {}", options.max_batch, largest_batch);
  }
  if (options.max_delay.count() < 0) {
    return invalid("max_delay is {} us, but must not be negative", options.max_delay.count());
  }
  for (const std::size_t size : options.buckets) {
    if (size < 1 || size > options.max_batch) {
      return invalid("buckets holds {}, but each must be from 1 to max_batch, which is {}", size,
                     options.max_batch);
    }
  }
  if (options.input_shape.size() >= max_rank ||
      std::ranges::any_of(options.input_shape, [](std::int64_t size) { return size < 1; })) {
    return invalid("input_shape is {}, but must have at most {} sizes, each at least 1",
                   options.input_shape, max_rank - 1);
  }
  return check_limits(options.queue);
}

std::vector<std::size_t> buckets_of(const BatcherOptions& options) {
  std::vector<std::size_t> buckets;
  for (std::size_t size = 1; size <= options.max_batch; ++size) {
    if (size == options.max_batch ||
        (options.buckets.empty() ? std::has_single_bit(size)
                                 : std::ranges::count(options.buckets, size) > 0)) {
      buckets.push_back(size);
    }
  }
  return buckets;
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
  return BatchRecipe{shape, dtype, buckets_of(options), *compute, *uploads};
}

}  // namespace

Result<BatcherHandle> BatcherHandle::start(const Device& device, const BatcherOptions& options,
                                           DType input, Model model) {
  const auto make = [&]() -> Result<BatcherHandle> {
    Result<BatchRecipe> recipe = make_recipe(device, options, input);
    CUACTOR_TRY(recipe);
    const auto driver =
        std::make_shared<BatchDriver>(device, options, std::move(*recipe), std::move(model));
    CUACTOR_TRY(driver->prepare());
    if (const Result<void> spawned = spawn_batcher(Handles::record(device), driver); !spawned) {
      driver->end();
      return spawned.error();
    }
    return BatcherHandle({driver.get(), [driver](BatchDriver* /*last*/) { driver->dismiss(); }});
  };
  Result<BatcherHandle> made = guarded(make);
  return made ? std::move(made) : within("Batcher::start", made.error());
}

const std::shared_ptr<Strand>& BatcherHandle::strand() const {
  return driver_->strand();
}

BatcherStatistics BatcherHandle::statistics() const {
  return driver_->statistics();
}

bool BatcherHandle::submit(std::span<const std::byte> input, std::unique_ptr<BatchReply> reply,
                           const SendOptions& options, WhenFull when_full) const {
  return driver_->submit(input, std::move(reply), options, when_full);
}

}  // namespace cuactor::detail
