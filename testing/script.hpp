#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <cuactor/testing/options.hpp>
#include <cuactor/testing/reports.hpp>

namespace cuactor::detail {

/// A `testing::Scope`, in the terms of a request's record.
struct Selection {
  std::optional<std::size_t> device{};
  std::optional<std::size_t> stream{};
  std::optional<std::string> client{};

  [[nodiscard]] bool covers(const testing::RequestRecord& request) const;
  bool operator==(const Selection&) const = default;
};

struct Injection {
  testing::Fault fault;
  std::string request;
  Selection streams;
  /// It counts down.
  std::size_t nth;
};

/// What the test has asked for about requests that are yet to be sent. Not thread-safe.
class Script {
 public:
  /// `generations` has that of each device so far, with which the hold ends there.
  void hold(const Selection& streams, std::vector<std::uint64_t> generations);
  void release(const Selection& streams);
  [[nodiscard]] bool holds(const testing::RequestRecord& request, std::uint64_t generation) const;

  void inject(Injection injection) { injections_.push_back(std::move(injection)); }
  /// Counts the request. Of two faults that are due, the later waits for the next match.
  std::optional<testing::Fault> take_fault(const testing::RequestRecord& request);

 private:
  struct Rule {
    Selection streams;
    bool holds;
    std::vector<std::uint64_t> generations{};
  };

  void add(Rule rule);

  /// The last that covers a request decides.
  std::vector<Rule> rules_;
  std::vector<Injection> injections_;
};

}  // namespace cuactor::detail
