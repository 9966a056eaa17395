#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <cuactor/serving/repository/served_version.hpp>

namespace cuactor::detail::serving {

using VersionRef = std::shared_ptr<ServedVersion>;

/// Says which version a run goes to. The repository's actor changes it, and every caller reads it,
/// so that no run passes through a mailbox. Thread-safe. No other lock is taken under its own.
class RoutingTable {
 public:
  /// The most failed versions that stay listed, and the most loads of one name that can wait.
  static constexpr std::size_t most_failed = 256;
  static constexpr std::size_t most_loading = 1024;

  /// The version that takes the model's runs now.
  [[nodiscard]] Result<VersionRef> route(const ModelId& model) const;
  [[nodiscard]] Result<VersionReport> report(const ModelId& model) const;
  /// One for each name and version.
  [[nodiscard]] std::vector<VersionReport> reports() const;
  [[nodiscard]] std::vector<VersionReport> reports(const std::string& name) const;
  [[nodiscard]] Result<std::vector<VersionState>> states() const;

  /// Lists it as loading.
  Result<void> add(const VersionRef& version);
  /// The switch: runs go to it from now on. Gives the versions that no longer get any: that of the
  /// same number, or with `replaces_all` every other.
  std::vector<VersionRef> promote(const VersionRef& version, bool replaces_all);
  /// Gives the versions that no longer get runs, and forgets the failed ones. It spares `kept`.
  Result<std::vector<VersionRef>> withdraw(const ModelId& model,
                                           const std::set<std::int64_t>& kept);
  /// Lists it as failed, unless another of its number is serving.
  void fail(const VersionRef& version, const Error& error);
  void remove(const VersionRef& version);
  /// Every call for a model fails with `shut_down` from now on, and none is listed. Gives all
  /// versions.
  std::vector<VersionRef> close();

 private:
  /// Where two entries have one number, the earlier role speaks for it.
  enum class Role : std::uint8_t { serving, loading, unloading, failed };
  struct Entry {
    VersionRef version{};
    Role role = Role::loading;
    std::optional<Error> error{};
    /// As in `VersionState`.
    Clock::time_point listed_since{};
  };

  static ModelState state_of(const Entry& entry);
  static VersionReport report_of(const Entry& entry);
  [[nodiscard]] Result<std::vector<std::string>> names() const;
  /// One for each number, ascending.
  [[nodiscard]] std::vector<Entry> listed(const std::string& name) const;
  /// Appends what `describe` gives for each of those, as they all were at one moment.
  template <class Description, class Describe>
  void describe_versions(const std::string& name, const Describe& describe,
                         std::vector<Description>& descriptions) const;

  // These need the lock.
  [[nodiscard]] Result<const Entry*> find(const ModelId& model) const;
  Entry& entry_of(const VersionRef& version);
  std::vector<VersionRef> displace(const ModelId& model, const std::set<std::int64_t>& kept = {});
  void erase(const VersionRef& version);

  mutable std::mutex mutex_;
  std::map<std::string, std::vector<Entry>> models_;
  /// The oldest first.
  std::deque<VersionRef> failed_;
  bool is_closed_ = false;
};

}  // namespace cuactor::detail::serving
