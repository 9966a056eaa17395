#include <set>
#include <string>

#include <cuactor/actors/state/observer.hpp>
#include <cuactor/service/labels.hpp>
#include <cuactor/service/metrics.hpp>
#include <cuactor/service/scrape.hpp>

namespace cuactor {
namespace {

using detail::Labels;
using detail::Scrape;
using detail::with;

/// What a device and a client both have.
void add_share(Scrape& scrape, const std::string& prefix, const Labels& labels,
               const ClientStatistics& share, bool has_metrics) {
  scrape.gauge(prefix + "queue_requests", "Requests that have not finished.", labels,
               share.queue.requests);
  scrape.gauge(prefix + "queue_bytes", "Host memory of the copies that have not finished.", labels,
               share.queue.bytes);
  scrape.gauge(prefix + "memory_live_bytes", "Device memory in tensors and workspace.", labels,
               share.live_bytes);
  if (has_metrics) {
    scrape.gauge(prefix + "memory_pending_bytes",
                 "Device memory that queued allocations are yet to take.", labels,
                 share.pending_bytes);
  }
  scrape.counter(prefix + "plan_cache_hits", "Requests that found their plan.", labels,
                 share.plan_cache.hits);
  scrape.counter(prefix + "plan_cache_misses", "Requests that waited for a plan's build.", labels,
                 share.plan_cache.misses);
  scrape.counter(prefix + "graph_cache_hits", "Graph launches that found the graph ready.", labels,
                 share.graph_cache.hits);
  scrape.counter(prefix + "graph_cache_misses", "Graph launches that needed a capture.", labels,
                 share.graph_cache.misses);
}

void add_requests(Scrape& scrape, const Labels& device, const RequestStatistics& requests) {
  const Labels labels = with(with(device, "client", requests.client), "request", requests.request);
  const char* help = "Settled requests. The outcome is success or an error code.";
  scrape.counter("requests", help, with(labels, "outcome", "success"), requests.succeeded);
  for (const auto& [code, count] : requests.failed) {
    scrape.counter("requests", help, with(labels, "outcome", to_string(code)), count);
  }
  scrape.histogram("request_queue",
                   "From a successful request's send until the device could begin.", labels,
                   requests.queue_time);
  scrape.histogram("request_run", "From a successful request's begin until the host saw its end.",
                   labels, requests.run_time);
}

void add_batches(Scrape& scrape, const Labels& labels, const detail::BatchTally& tally) {
  const detail::BatchCounts& counts = tally.counts;
  scrape.counter("batches", "Batches that were sent to the device.", labels, counts.batches);
  scrape.counter("batch_inputs", "The callers' inputs in them.", labels, counts.inputs);
  scrape.counter("batch_rows", "The rows of those inputs.", labels, counts.rows);
  scrape.counter("batch_unused_rows", "Rows that filled batches up to their buckets.", labels,
                 counts.unused_rows);
  scrape.counter("batch_retries", "Inputs that were sent again after their batch had failed.",
                 labels, counts.retries);
  scrape.counter("batch_overloaded", "Inputs that a full queue refused.", labels,
                 counts.overloaded);
  scrape.histogram("batch_queue", "From an input's coming until its batch started.", labels,
                   tally.queue_time);
  scrape.histogram("batch_run", "From a batch's start until its outputs were on the host.", labels,
                   tally.run_time);
}

void add_health(Scrape& scrape, const Labels& device, const Health& health) {
  for (const DeviceState state :
       {DeviceState::ready, DeviceState::stalled, DeviceState::restarting, DeviceState::lost,
        DeviceState::shut_down, DeviceState::degraded}) {
    scrape.gauge("device_state", "1 for the state that the device is in.",
                 with(device, "state", to_string(state)), state == health.state ? 1 : 0);
  }
  std::set<std::string> taken;
  for (const UnreadyBatcher& batcher : health.unready_batchers) {
    const Labels labels = with(device, "batcher", detail::take_label(taken, batcher.name));
    scrape.gauge(
        "batcher_unready",
        "1 for a batcher without graphs. The error is that of its latest rebuild, or none.",
        with(labels, "error", batcher.error ? to_string(batcher.error->code) : "none"), 1);
  }
}

void add_device(Scrape& scrape, const detail::LabelledDevice& device) {
  const Labels labels = with({}, "device", device.label);
  const DeviceStatistics all = device.device->statistics();
  const bool has_metrics = device.record->options().observing.metrics;

  add_health(scrape, labels, device.device->health());
  scrape.counter("restarts", "Restarts of the device or of a stream's actor.", labels,
                 all.restarts);
  add_share(scrape, "", labels,
            {.queue = all.queue,
             .live_bytes = all.live_bytes,
             .pending_bytes = all.pending_bytes,
             .plan_cache = all.plan_cache,
             .graph_cache = all.graph_cache},
            has_metrics);
  if (has_metrics) {
    scrape.gauge("memory_reserved_bytes", "Device memory in use or cached.", labels,
                 all.reserved_bytes);
  }
  scrape.gauge("pinned_live_bytes", "Pinned host memory in use.", labels, all.live_pinned_bytes);
  scrape.gauge("pinned_reserved_bytes", "Pinned host memory in use or cached.", labels,
               all.reserved_pinned_bytes);
  scrape.gauge("cached_plans", "Plans in the cache.", labels, all.cached_plans);
  scrape.gauge("live_modules", "Modules that are loaded.", labels, all.live_modules);
  scrape.counter("compilations", "Sources that no cache had.", labels, all.compilations);
  scrape.counter("requests_launched", "Requests that were handed to the device.", labels,
                 all.requests_launched);
  scrape.counter("requests_replayed", "Requests that went in an automatic graph.", labels,
                 all.requests_replayed);

  // Long names can print alike, and Prometheus refuses a series that comes twice.
  std::set<std::string> taken;
  for (const ClientStatistics& client : all.clients) {
    const std::string name = detail::take_label(taken, client.name);
    add_share(scrape, "client_", with(labels, "client", name), client, has_metrics);
  }
  for (const RequestStatistics& requests : all.requests) {
    add_requests(scrape, labels, requests);
  }
  if (has_metrics && !device.record->is_inherited()) {
    for (const auto& [name, tally] : device.record->observer()->batches()) {
      add_batches(scrape, with(labels, "batcher", name), tally);
    }
  }
}

}  // namespace

void detail::add_devices(Scrape& scrape, std::span<const Device> devices) {
  for (const LabelledDevice& device : label_devices(devices)) {
    add_device(scrape, device);
  }
}

std::string prometheus_text(const Device& device) {
  return prometheus_text(std::span(&device, 1));
}

std::string prometheus_text(std::span<const Device> devices) {
  Scrape scrape;
  detail::add_devices(scrape, devices);
  return scrape.text();
}

}  // namespace cuactor
