#pragma once

// What a `Controller` tells. Each can be printed, so that a test framework shows it.

#include <cstddef>
#include <iosfwd>
#include <string>
#include <vector>

#include <cuactor/base/dims.hpp>
#include <cuactor/base/dtype.hpp>
#include <cuactor/base/result.hpp>

namespace cuactor::testing {

/// A request that has taken its place on a stream.
struct RequestRecord {
  /// It counts the runtime's requests in the order of sending, from 1.
  std::size_t number = 0;
  /// As in its error messages, such as "ConvForward".
  std::string name{};
  /// The index in `Controller::devices`.
  std::size_t device = 0;
  /// As `Stream::id`.
  std::size_t stream = 0;
  /// Empty unless the stream is a client's.
  std::string client{};
  /// Of the tensors that it was given.
  std::vector<Dims> shapes{};
  /// Success until it has settled.
  Result<void> outcome{};
};

/// A buffer that a handle, a graph or an unfinished request still holds.
struct Leak {
  /// Those of its allocation.
  Dims shape{};
  DType dtype = DType::f32;
  std::size_t bytes = 0;
  RequestRecord allocation{};
  /// The name of the first request that wrote to it, if any has. Zeroing does not count.
  std::string first_writer{};
};

/// An input with elements that nothing had written.
struct UnwrittenRead {
  RequestRecord request{};
  /// If the request replays a graph, the name of the recorded request that reads.
  std::string node{};
  std::string field{};
  Dims shape{};
};

std::ostream& operator<<(std::ostream& out, const RequestRecord& request);
std::ostream& operator<<(std::ostream& out, const Leak& leak);
std::ostream& operator<<(std::ostream& out, const UnwrittenRead& read);

}  // namespace cuactor::testing
