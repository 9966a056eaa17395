#include <algorithm>
#include <cmath>
#include <span>

#include <fmt/format.h>

#include "files/folder.hpp"
#include "files/input.hpp"
#include "files/weight_reader.hpp"

namespace classify {
namespace {

template <class Stored>
std::vector<float> widened(const cuactor::SharedBytes& bytes) {
  std::vector<Stored> values(bytes.size() / sizeof(Stored));
  input_from(bytes.read(0, std::as_writable_bytes(std::span(values))));
  return {values.begin(), values.end()};
}

}  // namespace

std::vector<float> read_floats(const cuactor::Checkpoint& checkpoint, const std::string& tensor,
                               const cuactor::Dims& shape) {
  const cuactor::StoredTensor stored = input_from(checkpoint.tensor(tensor, shape));
  std::vector<float> values;
  if (stored.dtype == cuactor::DType::f32) {
    values = widened<float>(stored.bytes);
  } else if (stored.dtype == cuactor::DType::f16) {
    values = widened<cuactor::Half>(stored.bytes);
  } else if (stored.dtype == cuactor::DType::bf16) {
    values = widened<cuactor::BFloat16>(stored.bytes);
  } else {
    throw InputError(stored.bytes.file(),
                     fmt::format("{} is {}, but must be F32, F16 or BF16", tensor,
                                 checkpoint.find(tensor)->stored_dtype));
  }
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    throw InputError(stored.bytes.file(), fmt::format("{} holds NaN or infinity", tensor));
  }
  return values;
}

WeightReader::WeightReader(const std::filesystem::path& folder)
    : checkpoint_(input_from(cuactor::Checkpoint::open(folder))) {}

std::vector<float> WeightReader::take(const std::string& tensor, const cuactor::Dims& shape) {
  taken_.insert(tensor);
  return read_floats(checkpoint_, tensor, shape);
}

void WeightReader::check_all_taken(std::string_view spare) const {
  for (const cuactor::CheckpointEntry& entry : checkpoint_.entries()) {
    if (!taken_.contains(entry.name) && entry.name.find(spare) == std::string::npos) {
      throw InputError(name(), fmt::format("has a tensor {}, which {} has no place for",
                                           cuactor::printable_name(entry.name), config_file));
    }
  }
}

}  // namespace classify
