#include <cuactor/device/mock/mock_stream.hpp>
#include <cuactor/kernels/core/host.hpp>

namespace cuactor::detail {
namespace {

class HostPlan final : public Plan {
 public:
  explicit HostPlan(HostFunction function) : function_(function) {}

  [[nodiscard]] std::string route() const override { return "mock"; }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* /*workspace*/) override {
    return enqueue_on_host(stream, function_, arguments);
  }

 private:
  HostFunction function_;
};

}  // namespace

Result<void> enqueue_on_host(DeviceStream& stream, HostFunction function,
                             const Arguments& arguments) {
  return as_mock(stream).enqueue([function, arguments] { function(arguments); });
}

std::unique_ptr<Plan> make_host_plan(HostFunction function) {
  return std::make_unique<HostPlan>(function);
}

}  // namespace cuactor::detail
