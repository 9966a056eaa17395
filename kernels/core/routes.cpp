#include <algorithm>
#include <utility>

#include <cuactor/base/process.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/kernels/core/routes.hpp>

namespace cuactor::detail {

bool ends_search(const Error& error) {
  return error.code == ErrorCode::device_lost || process_is_exiting();
}

Result<std::unique_ptr<Plan>> try_route(const Route& route, const PlanOptions& options) {
  const auto is_barred = [&](const std::string& name) {
    return std::ranges::any_of(options.barred, [&](const std::string& part) {
      return name.find(part) != std::string::npos;
    });
  };
  if (!is_barred(route.name)) {
    Result<std::unique_ptr<Plan>> plan = route.build();
    if (!plan || !is_barred((*plan)->route())) {
      return plan;
    }
  }
  return Error{ErrorCode::unsupported, "it is barred"};
}

Result<std::unique_ptr<Plan>> first_route(const Context& context,
                                          const std::vector<Route>& routes) {
  std::vector<std::string> reasons;
  ErrorCode code = ErrorCode::unsupported;
  for (const Route& route : routes) {
    Result<std::unique_ptr<Plan>> plan = try_route(route, context.plan_options());
    if (plan) {
      std::vector<std::string>& notes = (*plan)->passed_over;
      notes.insert(notes.begin(), reasons.begin(), reasons.end());
      return plan;
    }
    const Error& error = plan.error();
    if (ends_search(error)) {
      return error;
    }
    code = error.code == ErrorCode::out_of_memory ? error.code : ErrorCode::unsupported;
    reasons.push_back(fmt::format("{}: {}", route.name, error.message));
  }
  return failure(code, "no route can run it ({})", fmt::join(reasons, "; "));
}

}  // namespace cuactor::detail
