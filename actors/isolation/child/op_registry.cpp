#include <set>
#include <string_view>

#include <cuactor/actors/isolation/child/op_registry.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/kernels/catalogue.hpp>
#include <cuactor/messages/custom/user_ops.hpp>

namespace cuactor::detail::isolation {

OpRegistry::OpRegistry(const WorkerRegistry& registry, std::span<const Kernel* const> more_kernels)
    : kernels_(built_in_kernels()) {
  const auto require_new = [](bool is_new, const char* what, std::string_view name) {
    if (!is_new) {
      throw Exception(invalid("the worker has two {} named {}", what, name));
    }
  };
  kernels_.insert(kernels_.end(), more_kernels.begin(), more_kernels.end());
  std::set<std::string_view> names;
  for (const Kernel* kernel : kernels_) {
    if (kernel->name == nullptr) {
      throw Exception({ErrorCode::internal, "a kernel of the worker has no name"});
    }
    require_new(names.insert(kernel->name).second, "kernels", kernel->name);
  }
  for (const auto make_request : registry.requests_) {
    const UserOpId op = user_op_id(make_request());
    require_new(requests_.emplace(op, make_request).first->second == make_request,
                "request types with the same members", op.name);
  }
  for (const auto& [name, signature, function] : registry.twins_) {
    require_new(twins_.emplace(user_op_id(name, signature), function).second,
                "host twins with the same parameters", name);
  }
}

void OpRegistry::list_in(wire::Ready& ready) const {
  for (const Kernel* kernel : kernels_) {
    ready.kernels.emplace_back(kernel->name);
  }
  for (const auto& request : requests_) {
    ready.user_ops.push_back(request.first);
  }
  for (const auto& entry : twins_) {
    ready.user_ops.push_back(entry.first);
  }
}

}  // namespace cuactor::detail::isolation
