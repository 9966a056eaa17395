#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <cuactor/service/scrape.hpp>
#include <cuactor/serving/repository/repository_state.hpp>

namespace cuactor {
namespace detail::serving {
namespace {

/// A reloaded version's client is "a/1#2", since the old one still had "a/1". Once that is gone,
/// its series go on under the plain name.
void give_clients_plain_names(Scrape& scrape, std::string_view label) {
  const std::vector<std::string*> clients = scrape.values_of(label);
  std::set<std::string> present;
  for (const std::string* client : clients) {
    present.insert(*client);
  }
  for (std::string* client : clients) {
    if (client->ends_with("#2") && !present.contains(client->substr(0, client->size() - 2))) {
      client->resize(client->size() - 2);
    }
  }
}

void add_served_version(Scrape& scrape, const VersionReport& report) {
  const ModelStatus& status = report.status;
  const Labels labels =
      with(with({}, "model", status.name), "version", std::to_string(status.version));
  for (const ModelState state : {ModelState::loading, ModelState::ready, ModelState::restarting,
                                 ModelState::unloading, ModelState::failed}) {
    scrape.gauge("model_state", "1 for the state that the version is in.",
                 with(labels, "state", to_string(state)), state == status.state ? 1 : 0);
  }
  const char* help = "Answered runs. The outcome is success or an error code.";
  scrape.counter("model_runs", help, with(labels, "outcome", "success"), status.succeeded.count);
  for (const auto& [code, count] : report.counters.errors) {
    scrape.counter("model_runs", help, with(labels, "outcome", to_string(code)), count);
  }
  scrape.histogram("model_run", "From the call of a successful run until its answer.", labels,
                   report.counters.latency);

  const ModelStatistics& counted = status.statistics;
  scrape.gauge("model_queue_runs", "Runs that have no answer yet.", labels, counted.load.requests);
  scrape.counter("model_batches", "Batches that were sent to the device.", labels, counted.batches);
  scrape.counter("model_rows", "The callers' rows in those batches.", labels, counted.rows);
  scrape.counter("model_unused_rows", "Rows that filled batches up to their buckets.", labels,
                 counted.unused_rows);
  scrape.counter("model_retries", "Runs that were sent again.", labels, counted.retries);
  scrape.gauge("model_memory_bytes", "Device memory that counts against the version's limit.",
               labels, status.memory_bytes);
}

}  // namespace
}  // namespace detail::serving

std::string prometheus_text(const Repository& repository) {
  const auto& state = detail::serving::Repositories::state(repository);
  detail::Scrape scrape;
  if (state.usable()) {
    add_devices(scrape, repository.devices());
    detail::serving::give_clients_plain_names(scrape, "client");
    detail::serving::give_clients_plain_names(scrape, "batcher");
    for (const detail::serving::VersionReport& report : state.record().table.reports()) {
      detail::serving::add_served_version(scrape, report);
    }
  }
  return scrape.text();
}

}  // namespace cuactor
