#include <utility>
#include <vector>

#include <cuactor/actors/handles/device.hpp>
#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/state/observer.hpp>
#include <cuactor/base/async/current_streams.hpp>
#include <cuactor/base/async/when_all.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/queue/background.hpp>
#include <cuactor/messages/queue/budget.hpp>

namespace cuactor {

detail::DeviceRecord& Device::device_record() const {
  return detail::StreamRecord::of(*own_queue()).device();
}

const DeviceProperties& Device::properties() const {
  return device_record().properties();
}

Result<void> Device::status() const {
  return device_record().status();
}

Health Device::health() const {
  if (device_record().is_inherited()) {
    return {.state = DeviceState::shut_down, .error = detail::ForkGuard::inherited()};
  }
  return device_record().health().read();
}

Subscription Device::watch_health(std::function<void(const Health&)> watcher) const {
  return device_record().is_inherited() ? Subscription{}
                                        : device_record().health().watch(std::move(watcher));
}

Result<void> Device::keep(const detail::TensorRef& tensor) const {
  Result<void> kept = status();
  kept = kept ? device_record().kept().add(*own_queue(), tensor) : kept;
  return kept ? kept : detail::within("Device::keep", kept.error());
}

Subscription Device::on_restart(std::function<Result<void>(const Stream&)> hook) const {
  using Hooks = detail::Recovery::Hooks;
  const auto entry = std::make_shared<Hooks::Entry>(
      [hook = std::move(hook)](const std::shared_ptr<detail::SubmitQueue>& queue) {
        // Continuations and coroutines inherit the current stream, and pass the hold by that.
        const Stream stream(queue);
        const StreamGuard guard(stream);
        return hook(stream);
      });
  if (status()) {
    device_record().recovery().hooks().add(entry);
  }
  return Hooks::subscription(entry);
}

DeviceStatistics Device::statistics() const {
  detail::DeviceRecord& device = device_record();
  if (device.is_inherited()) {
    return {};
  }
  const std::shared_ptr<detail::Generation> generation = device.supervision().last_opened();
  const detail::Context& context = *generation->context();
  DeviceStatistics statistics{.live_bytes = context.memory().quota().live_bytes(),
                              .live_pinned_bytes = context.pinned().live_bytes(),
                              .reserved_pinned_bytes = context.pinned().reserved_bytes(),
                              .cached_plans = generation->plans().size(),
                              .plans_built = device.plans_built(),
                              .restarts = health().restarts,
                              .compilations = device.loader().compilations(),
                              .live_modules = device.loader().live_modules(),
                              .graphs_captured = device.graphs_captured()};
  for (detail::StreamRecord* stream : device.streams()) {
    stream->add_to(statistics, device.stream_table().is_leased(*stream));
  }
  if (device.options().observing.metrics) {
    statistics.reserved_bytes = context.memory().reserved_bytes();
    statistics.requests = device.observer()->requests();
  }
  return statistics;
}

Stream Device::default_stream() const {
  return Stream(device_record().default_stream().share());
}

Stream Device::stream() const {
  return Stream(device_record().stream_table().next_pooled().share());
}

Stream Device::dedicated_stream(Priority priority) const {
  return Stream(device_record().stream_table().lease(priority, device_record().options().queue));
}

Result<Client> Device::client(const ClientOptions& options) const {
  const auto make = [&]() -> Result<Client> {
    CUACTOR_TRY(status());
    const QueueLimits limits = options.queue.value_or(device_record().options().queue);
    CUACTOR_TRY(detail::check_limits(limits));
    if (options.name.empty()) {
      return detail::invalid("name is empty");
    }
    auto budget = std::make_shared<detail::Budget>(options.name, options.memory_limit);
    auto stream = device_record().stream_table().lease(options.priority, limits, budget);
    if (!stream) {
      return detail::invalid("there is a client named {} already", options.name);
    }
    return Client(std::move(stream), std::move(budget));
  };
  Result<Client> made = make();
  return made ? std::move(made) : detail::within("Device::client", made.error());
}

std::optional<Stream> Device::current_stream() const {
  const auto* stream = detail::find_current_stream(*own_queue());
  return stream == nullptr ? std::nullopt : std::optional(Stream(*stream));
}

Stream Device::current_or_default_stream() const {
  return current_stream().value_or(default_stream());
}

Result<void> Device::set_current_stream(const Stream& stream) const {
  if (&stream.queue().home() != own_queue().get()) {
    return detail::invalid("Device::set_current_stream: the stream belongs to another device");
  }
  detail::exchange_current_stream(*own_queue(), stream.own_queue());
  return {};
}

void Device::clear_current_stream() const {
  detail::exchange_current_stream(*own_queue(), nullptr);
}

Future<void> Device::synchronize() const {
  if (device_record().is_inherited()) {
    return detail::Futures::settled(status());
  }
  std::vector<Future<void>> streams;
  for (detail::StreamRecord* stream : device_record().streams()) {
    // A request would start the thread of a stream that nobody uses any more.
    const std::uint64_t done =
        device_record().stream_table().is_spare(*stream) ? stream->settled() : 0;
    if (stream->sent() > done || stream->load().requests > 0) {
      streams.push_back(Stream(stream->share()).synchronize());
    }
  }
  return streams.empty() ? detail::Futures::settled(status()) : when_all(std::move(streams));
}

Result<detail::Pinned> Device::take_pinned(std::size_t count, std::size_t element_bytes) const {
  const auto take = [&]() -> Result<detail::Pinned> {
    CUACTOR_TRY(status());
    std::size_t bytes = 0;
    if (__builtin_mul_overflow(count, element_bytes, &bytes)) {
      return detail::invalid("count is {}, whose size in bytes overflows", count);
    }
    return device_record().take_pinned(bytes);
  };
  Result<detail::Pinned> pinned = take();
  return pinned ? std::move(pinned) : detail::within("Device::pinned", pinned.error());
}

Future<Module> Device::compile(KernelSource source) const {
  if (const Result<void> open = status(); !open) {
    return detail::Futures::settled<Module>(open.error());
  }
  return device_record().loader().compile(queue(), std::move(source));
}

Future<Module> Device::load(const EmbeddedKernels& embedded, std::string_view module) const {
  return detail::in_background<Module>(
      queue(), [&device = device_record(), embedded,
                name = std::string(module)](const detail::BoundContext& bound) {
        return device.loader().load(device.default_stream(), bound, embedded, name);
      });
}

Future<std::map<std::string, Module>> Device::load(const EmbeddedKernels& embedded) const {
  using Modules = std::map<std::string, Module>;
  return detail::in_background<Modules>(
      queue(),
      [&device = device_record(), embedded](const detail::BoundContext& bound) -> Result<Modules> {
        Modules modules;
        for (const std::string& name : embedded.modules()) {
          const Result<Module> module =
              device.loader().load(device.default_stream(), bound, embedded, name);
          CUACTOR_TRY(module);
          modules.emplace(name, *module);
        }
        return modules;
      });
}

// In the background, since freeing pinned memory waits for running kernels.
Future<void> Device::trim() const {
  if (const Result<void> open = status(); !open) {
    return detail::Futures::settled(open);
  }
  return detail::in_background<void>(queue(), [](const detail::BoundContext& bound) {
    bound.context->memory().trim();
    bound.context->pinned().trim();
    return Result<void>{};
  });
}

}  // namespace cuactor
