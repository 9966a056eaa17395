#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// One way to run a request.
struct Route {
  /// How its plan's `route()` starts.
  std::string name;
  std::function<Result<std::unique_ptr<Plan>>()> build;
};

/// Whether a build must stop after this failure, and not try another way.
bool ends_search(const Error& error);

/// Gives `unsupported` if the route or its plan is barred.
Result<std::unique_ptr<Plan>> try_route(const Route& route, const PlanOptions& options);

/// The plan of the first route that is not barred and builds, with a note of those before it. Gives
/// `unsupported` if there is none, unless the last ran out of memory or the device is lost.
Result<std::unique_ptr<Plan>> first_route(const Context& context, const std::vector<Route>& routes);

}  // namespace cuactor::detail
