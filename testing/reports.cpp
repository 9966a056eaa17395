#include <ostream>

#include <cuactor/testing/reports.hpp>

namespace cuactor::testing {

std::ostream& operator<<(std::ostream& out, const RequestRecord& request) {
  out << request.name << " (request " << request.number << ", device " << request.device
      << ", stream " << request.stream << (request.client.empty() ? "" : ", client ")
      << request.client << ')';
  return request.outcome ? out : out << " failed with " << request.outcome.error();
}

std::ostream& operator<<(std::ostream& out, const Leak& leak) {
  return out << to_string(leak.dtype) << to_string(leak.shape) << ", " << leak.bytes
             << " bytes, from " << leak.allocation
             << (leak.first_writer.empty() ? "" : ", first written by ") << leak.first_writer;
}

std::ostream& operator<<(std::ostream& out, const UnwrittenRead& read) {
  return out << read.node << (read.node.empty() ? "" : " in ") << read.request
             << " reads elements of " << read.field << ' ' << to_string(read.shape)
             << " that were never written";
}

}  // namespace cuactor::testing
