#pragma once

#include <cuactor/messages/ops/pooling.hpp>

#include "support/family.hpp"

namespace cuactor::test {

/// The request with the options that both directions of pooling have.
template <class Request>
Request configured_pool(Request request, const Call& call) {
  request.mode = static_cast<PoolMode>(call.integer("mode"));
  request.window = call.dims("window");
  request.padding = Padding::ends(call.dims("before"), call.dims("after"));
  request.stride = call.dims("stride");
  request.dilation = call.dims("dilation");
  request.ceiling = call.flag("ceiling");
  request.alpha = call.number("alpha", 1);
  request.beta = call.number("beta");
  return request;
}

inline Future<void> send_pool(const Sender& sender, const Call& call) {
  if (call.is("PoolForward")) {
    return sender.send(configured_pool(
        PoolForward<Any>{.x = call.tensor("x"),
                         .y = call.tensor("y"),
                         .indices = call.tensor<std::int64_t>("indices"),
                         .indexing = static_cast<PoolIndexing>(call.integer("indexing"))},
        call));
  }
  return sender.send(configured_pool(
      PoolBackward<Any>{call.tensor("x"), call.tensor("dy"), call.tensor("dx")}, call));
}

}  // namespace cuactor::test
