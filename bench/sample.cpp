#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "sample.hpp"
#include "timing.hpp"

namespace cuactor::bench {

SavedSample::SavedSample(const std::filesystem::path& folder)
    : file_(Checkpoint::open(folder / "sample.safetensors").value()) {}

HostArray SavedSample::whole(std::string_view name) const {
  return rows(name, 0, file_.tensor(name).value().shape[0]);
}

HostArray SavedSample::rows(std::string_view name, std::int64_t first, std::int64_t count) const {
  const StoredTensor stored = file_.tensor(name).value();
  const std::size_t row_bytes = stored.bytes.size() / static_cast<std::size_t>(stored.shape[0]);
  std::vector<std::byte> bytes(static_cast<std::size_t>(count) * row_bytes);
  stored.bytes.read(static_cast<std::size_t>(first) * row_bytes, bytes).value();
  Dims shape = stored.shape;
  shape[0] = count;
  return {stored.dtype, shape, std::move(bytes)};
}

std::vector<ModelInput> SavedSample::inputs(const std::vector<TensorInfo>& wanted,
                                            std::int64_t first, std::int64_t count) const {
  std::vector<ModelInput> given;
  given.reserve(wanted.size());
  for (const TensorInfo& input : wanted) {
    given.push_back({input.name, rows(input.name, first, count)});
  }
  return given;
}

double check_rows(const HostArray& actual, const HostArray& expected) {
  constexpr double tolerance = 2e-2;
  require_right(actual.shape() == expected.shape(), "the model");
  const std::span<const float> ours = actual.view<float>().value();
  const std::span<const float> theirs = expected.view<float>().value();
  const std::size_t width = theirs.size() / static_cast<std::size_t>(expected.shape()[0]);
  double worst = 0;
  for (std::size_t start = 0; start < theirs.size(); start += width) {
    const double error = relative_error(ours.subspan(start), theirs.subspan(start, width));
    if (!(error < tolerance)) {
      throw std::runtime_error(
          fmt::format("row {} of the output differs from PyTorch's by {:.2g}, where {} is allowed",
                      start / width, error, tolerance));
    }
    worst = std::max(worst, error);
  }
  return worst;
}

}  // namespace cuactor::bench
