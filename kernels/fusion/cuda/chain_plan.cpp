#include <memory>
#include <string>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/fusion/chain.hpp>
#include <cuactor/kernels/fusion/fusion.hpp>

namespace cuactor::detail {
namespace {

class ChainPlan final : public Plan {
 public:
  explicit ChainPlan(const chain::Chain& chain) : chain_(chain) {}

  [[nodiscard]] std::string route() const override { return one_kernel_route; }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* /*workspace*/) override {
    const Result<chain::Program> program = chain_.program_for(arguments.tensors);
    CUACTOR_TRY(program);
    return chain::launch_on_cuda(stream, *program, chain_.vector_count());
  }

 private:
  chain::Chain chain_;
};

}  // namespace

Result<std::unique_ptr<Plan>> build_chain_on_cuda(const Arguments& arguments) {
  const Result<chain::Chain> made = chain::Chain::of(fusion_nodes(arguments), arguments.tensors);
  CUACTOR_TRY(made);
  return std::unique_ptr<Plan>(std::make_unique<ChainPlan>(*made));
}

}  // namespace cuactor::detail
