#include <ostream>

#include <fmt/ranges.h>

#include <cuactor/base/dims.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor {

Dims Dims::filled(std::size_t count, std::int64_t value) {
  Dims dims;
  while (dims.size() < count) {
    dims.push_back(value);
  }
  return dims;
}

void Dims::throw_too_many() {
  throw Exception(detail::invalid("Dims: a tensor has at most {} axes", max_rank));
}

std::string to_string(const Dims& dims) {
  return fmt::format("[{}]", fmt::join(dims.begin(), dims.end(), ", "));
}

std::ostream& operator<<(std::ostream& out, const Dims& dims) {
  return out << to_string(dims);
}

}  // namespace cuactor
