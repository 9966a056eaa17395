#include <algorithm>
#include <tuple>
#include <utility>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/repository/device_slot.hpp>
#include <cuactor/serving/repository/routing_table.hpp>

namespace cuactor::detail::serving {
namespace {

Error not_in_the_table(const ModelId& model, bool knows_name) {
  return knows_name && model.version
             ? failure(ErrorCode::not_found, "the model {} has no version {}", model.name,
                       *model.version)
             : failure(ErrorCode::not_found, "there is no model named {}", printable(model.name));
}

bool is_meant_by(const ModelId& model, const ServedVersion& version) {
  return !model.version || *model.version == version.number();
}

}  // namespace

Result<const RoutingTable::Entry*> RoutingTable::find(const ModelId& model) const {
  if (is_closed_) {
    return repository_has_shut_down();
  }
  const auto found = models_.find(model.name);
  if (found == models_.end()) {
    return not_in_the_table(model, false);
  }
  const auto rank = [](const Entry& entry) {
    return std::tuple(entry.role != Role::serving, -entry.version->number(), entry.role);
  };
  const Entry* best = nullptr;
  for (const Entry& entry : found->second) {
    if (is_meant_by(model, *entry.version) && (best == nullptr || rank(entry) < rank(*best))) {
      best = &entry;
    }
  }
  if (best == nullptr) {
    return not_in_the_table(model, true);
  }
  return best;
}

Result<VersionRef> RoutingTable::route(const ModelId& model) const {
  const std::scoped_lock lock(mutex_);
  const Result<const Entry*> found = find(model);
  CUACTOR_TRY(found);
  const Entry& entry = **found;
  if (entry.role == Role::serving) {
    return entry.version;
  }
  if (entry.role == Role::failed) {
    return caused_by(ErrorCode::unavailable, entry.version->label() + " has failed to load",
                     std::make_shared<const Error>(*entry.error));
  }
  return failure(ErrorCode::unavailable, "{} is {}", entry.version->label(),
                 entry.role == Role::loading ? "still loading" : "being unloaded");
}

Result<void> RoutingTable::add(const VersionRef& version) {
  const std::scoped_lock lock(mutex_);
  if (is_closed_) {
    return repository_has_shut_down();
  }
  std::vector<Entry>& entries = models_[version->name()];
  if (std::cmp_greater_equal(std::ranges::count(entries, Role::loading, &Entry::role),
                             most_loading)) {
    return failure(ErrorCode::overloaded, "the model {} has {} loads waiting already",
                   version->name(), most_loading);
  }
  entries.push_back({.version = version,
                     .listed_since = entries.empty() ? Clock::now() : entries[0].listed_since});
  return {};
}

RoutingTable::Entry& RoutingTable::entry_of(const VersionRef& version) {
  return *std::ranges::find(models_.at(version->name()), version, &Entry::version);
}

std::vector<VersionRef> RoutingTable::displace(const ModelId& model,
                                               const std::set<std::int64_t>& kept) {
  std::vector<VersionRef> displaced;
  std::vector<VersionRef> forgotten;
  for (Entry& entry : models_.at(model.name)) {
    if (!is_meant_by(model, *entry.version) || kept.contains(entry.version->number())) {
      continue;
    }
    if (entry.role == Role::serving) {
      entry.role = Role::unloading;
      displaced.push_back(entry.version);
    } else if (entry.role == Role::failed) {
      forgotten.push_back(entry.version);
    }
  }
  for (const VersionRef& version : forgotten) {
    erase(version);
  }
  return displaced;
}

std::vector<VersionRef> RoutingTable::promote(const VersionRef& version, bool replaces_all) {
  const std::scoped_lock lock(mutex_);
  std::vector<VersionRef> displaced =
      displace({version->name(), replaces_all ? std::nullopt : std::optional(version->number())});
  entry_of(version).role = Role::serving;
  return displaced;
}

// Versions that are loading belong to later calls.
Result<std::vector<VersionRef>> RoutingTable::withdraw(const ModelId& model,
                                                       const std::set<std::int64_t>& kept) {
  const std::scoped_lock lock(mutex_);
  const auto found = models_.find(model.name);
  if (found == models_.end() || std::ranges::none_of(found->second, [&](const Entry& entry) {
        return is_meant_by(model, *entry.version) && entry.role != Role::loading;
      })) {
    return not_in_the_table(model, found != models_.end());
  }
  return displace(model, kept);
}

void RoutingTable::fail(const VersionRef& version, const Error& error) {
  const std::scoped_lock lock(mutex_);
  const std::vector<Entry>& entries = models_.at(version->name());
  const auto twin = std::ranges::find_if(entries, [&](const Entry& other) {
    return other.version != version && other.version->number() == version->number() &&
           (other.role == Role::serving || other.role == Role::failed);
  });
  if (twin != entries.end() && twin->role == Role::serving) {
    erase(version);
    return;
  }
  if (twin != entries.end()) {
    erase(VersionRef(twin->version));
  }
  Entry& entry = entry_of(version);
  entry.role = Role::failed;
  entry.error = error;
  failed_.push_back(version);
  if (failed_.size() > most_failed) {
    erase(VersionRef(failed_.front()));
  }
}

void RoutingTable::remove(const VersionRef& version) {
  const std::scoped_lock lock(mutex_);
  erase(version);
}

void RoutingTable::erase(const VersionRef& version) {
  std::erase(failed_, version);
  const auto found = models_.find(version->name());
  std::erase_if(found->second, [&](const Entry& entry) { return entry.version == version; });
  if (found->second.empty()) {
    models_.erase(found);
  }
}

std::vector<VersionRef> RoutingTable::close() {
  std::vector<VersionRef> versions;
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  for (const auto& model : models_) {
    for (const Entry& entry : model.second) {
      versions.push_back(entry.version);
    }
  }
  return versions;
}

}  // namespace cuactor::detail::serving
