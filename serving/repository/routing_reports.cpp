// What a `RoutingTable` says about its versions.
//
// A version is asked how it is without the table's lock. A switch at that moment would show the old
// one as gone and the new one as still loading. So if the table has changed, they are asked again.

#include <algorithm>
#include <iterator>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/serving/repository/device_slot.hpp>
#include <cuactor/serving/repository/routing_table.hpp>

namespace cuactor::detail::serving {

ModelState RoutingTable::state_of(const Entry& entry) {
  switch (entry.role) {
    case Role::serving:
      return entry.version->is_ready() ? ModelState::ready : ModelState::restarting;
    case Role::loading:
      return ModelState::loading;
    case Role::unloading:
      return ModelState::unloading;
    case Role::failed:
      break;
  }
  return ModelState::failed;
}

VersionReport RoutingTable::report_of(const Entry& entry) {
  VersionReport report = entry.version->report();
  if (entry.role != Role::serving) {
    report.status.state = state_of(entry);
    report.status.error = entry.error;
  }
  return report;
}

Result<VersionReport> RoutingTable::report(const ModelId& model) const {
  std::unique_lock lock(mutex_);
  for (std::optional<std::pair<Entry, VersionReport>> seen;;) {
    const Result<const Entry*> found = find(model);
    CUACTOR_TRY(found);
    const Entry entry = **found;
    if (seen && seen->first.version == entry.version && seen->first.role == entry.role) {
      return std::move(seen->second);
    }
    lock.unlock();
    seen.emplace(entry, report_of(entry));
    lock.lock();
  }
}

Result<std::vector<std::string>> RoutingTable::names() const {
  const std::scoped_lock lock(mutex_);
  if (is_closed_) {
    return repository_has_shut_down();
  }
  std::vector<std::string> all;
  all.reserve(models_.size());
  for (const auto& model : models_) {
    all.push_back(model.first);
  }
  return all;
}

std::vector<RoutingTable::Entry> RoutingTable::listed(const std::string& name) const {
  std::unique_lock lock(mutex_);
  const auto found = models_.find(name);
  if (is_closed_ || found == models_.end()) {
    return {};
  }
  std::vector<Entry> entries = found->second;
  lock.unlock();
  std::ranges::sort(entries, {}, [](const Entry& entry) {
    return std::pair(entry.version->number(), entry.role);
  });
  const auto have_one_number = [](const Entry& one, const Entry& other) {
    return one.version->number() == other.version->number();
  };
  entries.erase(std::unique(entries.begin(), entries.end(), have_one_number), entries.end());
  return entries;
}

template <class Description, class Describe>
void RoutingTable::describe_versions(const std::string& name, const Describe& describe,
                                     std::vector<Description>& descriptions) const {
  const auto is_unchanged = [](const Entry& before, const Entry& after) {
    return before.version == after.version && before.role == after.role;
  };
  const std::size_t earlier = descriptions.size();
  std::vector<Entry> entries;
  do {
    descriptions.resize(earlier);
    entries = listed(name);
    std::ranges::transform(entries, std::back_inserter(descriptions), describe);
  } while (!std::ranges::equal(entries, listed(name), is_unchanged));
}

std::vector<VersionReport> RoutingTable::reports() const {
  std::vector<VersionReport> all;
  if (const Result<std::vector<std::string>> known = names()) {
    for (const std::string& name : *known) {
      describe_versions(name, report_of, all);
    }
  }
  return all;
}

std::vector<VersionReport> RoutingTable::reports(const std::string& name) const {
  std::vector<VersionReport> all;
  describe_versions(name, report_of, all);
  return all;
}

Result<std::vector<VersionState>> RoutingTable::states() const {
  const Result<std::vector<std::string>> known = names();
  CUACTOR_TRY(known);
  const auto describe = [](const Entry& entry) {
    return VersionState{entry.version->name(), entry.version->number(), state_of(entry),
                        entry.listed_since};
  };
  std::vector<VersionState> all;
  for (const std::string& name : *known) {
    describe_versions(name, describe, all);
  }
  return all;
}

}  // namespace cuactor::detail::serving
