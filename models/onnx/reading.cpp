#include <algorithm>

#include <cuactor/models/onnx/reading.hpp>

namespace cuactor::detail::onnx {

void Allowance::require_room(std::size_t count) const {
  if (count > limit_ - taken_) {
    reject("has more than {} {}, which is the limit", limit_, what_);
  }
}

void Allowance::take(std::size_t count) {
  require_room(count);
  taken_ += count;
}

void Reasons::add(std::string_view place, std::string_view reason) {
  const auto known = std::ranges::find(entries_, reason, &Entry::reason);
  if (known != entries_.end()) {
    ++known->repeats;
  } else if (entries_.size() < most_) {
    entries_.push_back({std::string(place), std::string(reason)});
  }
}

std::vector<std::string> Reasons::lines() const {
  std::vector<std::string> result;
  for (const auto& [place, reason, repeats] : entries_) {
    result.push_back(fmt::format("{} {}", place, reason));
    if (repeats > 0) {
      result.back() += fmt::format(" (and {} more like it)", repeats);
    }
  }
  return result;
}

Reading::Reading(const SharedBytes& bytes, const std::optional<std::filesystem::path>& folder,
                 const ir::ReadLimits& limits)
    : file(bytes),
      external_data(folder, bytes.file(), limits.external_files),
      unsupported(limits.reasons),
      nodes(limits.nodes, "nodes"),
      entries(limits.entries, "inputs, outputs, attributes and other entries"),
      nesting(limits.nesting, "levels of subgraphs and functions"),
      inlined_bytes(bytes.size() + limits.inlined_bytes, "bytes of inlined functions"),
      sparse_bytes(limits.sparse_bytes, "bytes in the dense form of its sparse tensors") {}

std::string_view Reading::text() const {
  return {reinterpret_cast<const char*>(file.view().data()), file.size()};
}

SharedBytes Reading::share(std::string_view part) const {
  if (part.empty()) {
    return {};
  }
  return file.slice(static_cast<std::size_t>(part.data() - text().data()), part.size()).value();
}

}  // namespace cuactor::detail::onnx
