#include <algorithm>
#include <utility>

#include <cuactor/testing/script.hpp>

namespace cuactor::detail {

using testing::RequestRecord;

bool Selection::covers(const RequestRecord& request) const {
  return (!device || device == request.device) && (!stream || stream == request.stream) &&
         (!client || client == request.client);
}

void Script::hold(const Selection& streams, std::vector<std::uint64_t> generations) {
  add({streams, true, std::move(generations)});
}

void Script::release(const Selection& streams) {
  add({streams, false});
}

void Script::add(Rule rule) {
  std::erase_if(rules_, [&](const Rule& earlier) { return earlier.streams == rule.streams; });
  rules_.push_back(std::move(rule));
}

bool Script::holds(const RequestRecord& request, std::uint64_t generation) const {
  const auto rule = std::find_if(rules_.rbegin(), rules_.rend(),
                                 [&](const Rule& any) { return any.streams.covers(request); });
  if (rule == rules_.rend() || !rule->holds) {
    return false;
  }
  const std::vector<std::uint64_t>& then = rule->generations;
  return generation == (request.device < then.size() ? then[request.device] : 1);
}

std::optional<testing::Fault> Script::take_fault(const RequestRecord& request) {
  std::optional<testing::Fault> fault;
  for (Injection& injection : injections_) {
    const bool matches = (injection.request.empty() || injection.request == request.name) &&
                         injection.streams.covers(request);
    if (matches && !(fault && injection.nth == 1)) {
      --injection.nth;
      fault = injection.nth == 0 ? injection.fault : fault;
    }
  }
  std::erase_if(injections_, [](const Injection& injection) { return injection.nth == 0; });
  return fault;
}

}  // namespace cuactor::detail
