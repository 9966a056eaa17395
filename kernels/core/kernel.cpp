#include <cuactor/base/status.hpp>
#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/core/remote_dispatcher.hpp>

namespace cuactor::detail {

Result<void> Kernel::launch(DeviceStream& stream, const Arguments& arguments) const {
  if (RemoteDispatcher* dispatcher = stream.dispatcher()) {
    return dispatcher->launch(stream, *this, arguments);
  }
  return on(stream.backend()).launch(stream, arguments);
}

Result<std::unique_ptr<Plan>> Kernel::build(Context& context, const Arguments& arguments) const {
  const Backend backend = context.properties().backend;
  if (on(backend).build == nullptr) {
    return failure(ErrorCode::unsupported, "it has no version for the {} backend",
                   to_string(backend));
  }
  if (WorkerControl* worker = context.worker()) {
    return worker->dispatcher().build(*this, arguments);
  }
  return on(backend).build(context, arguments);
}

}  // namespace cuactor::detail
