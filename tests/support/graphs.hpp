#pragma once

#include <functional>

#include <cuactor/messages/graph/graph.hpp>

namespace cuactor::test {

/// Throws, and so fails the test, if the recording fails.
inline Graph recorded(const Sender& stream, const std::function<void(const Recorder&)>& body) {
  return stream.record_graph(body).get().value();
}

}  // namespace cuactor::test
