#include <algorithm>
#include <stdexcept>
#include <thread>
#include <utility>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cuactor/base/status.hpp>
#include <cuactor/device/mock/mock_stream.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/messages/request/request_kind.hpp>

#include "support/fixture.hpp"
#include "support/probe_kernels.hpp"
#include "support/probes.hpp"

namespace cuactor::detail {

/// Lets a function that is given the stream's queue pass as a request.
template <class Function>
struct Probe {
  Function function;
};

template <class Function>
Future<void> submit(SubmitQueue& queue, Probe<Function>& probe) {
  return probe.function(queue);
}

}  // namespace cuactor::detail

namespace cuactor::test {
namespace {

using namespace detail;
using Clock = std::chrono::steady_clock;

template <class Parameters = std::span<const std::byte>>
Future<void> send(const Sender& stream, const RequestKind& kind,
                  std::initializer_list<Field> fields, const Parameters& parameters = {},
                  const SendOptions* options = nullptr) {
  const auto call = [&](SubmitQueue& queue) {
    return submit_call(queue, kind, fields, parameters);
  };
  const Probe<decltype(call)> probe{call};
  return options == nullptr ? stream.send(probe) : stream.send(probe, *options);
}

std::atomic_ref<std::int32_t> flag(std::int32_t* flags, GateFlag which) {
  return std::atomic_ref(flags[which]);
}

Result<void> gate_on_mock(DeviceStream& stream, const Arguments& arguments) {
  MockStream& mock = as_mock(stream);
  return mock.enqueue([gate = arguments.parameters<GateParameters>(),
                       flags = static_cast<std::int32_t*>(arguments.tensors[0].data),
                       fault = mock.fault()] {
    flag(flags, gate_reached) = 1;
    const auto deadline = Clock::now() + std::chrono::nanoseconds(gate.timeout_ns);
    while (flag(flags, gate_open) == 0 && !fault->raised()) {
      if (Clock::now() > deadline) {
        flag(flags, gate_timed_out) = 1;
        return;
      }
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  });
}

void mix_on_host(const Arguments& arguments) {
  const auto* from = static_cast<const std::uint32_t*>(arguments.tensors[0].data);
  auto* to = static_cast<std::uint32_t*>(arguments.tensors[1].data);
  for (std::int64_t index = 0, count = arguments.tensors[1].count(); index < count; ++index) {
    to[index] = (to[index] * 3) + from[index];
  }
}

void add_one_on_host(const Arguments& arguments) {
  auto* values = static_cast<float*>(arguments.tensors[0].data);
  for (std::int64_t index = 0, count = arguments.tensors[0].count(); index < count; ++index) {
    values[index] += 1;
  }
}

Result<void> add_one_on_mock(DeviceStream& stream, const Arguments& arguments) {
  if (arguments.parameters<AddOneParameters>().threads < 1) {  // As CUDA refuses it.
    return Error{ErrorCode::device_error, "a block has no threads"};
  }
  return enqueue_on_host(stream, add_one_on_host, arguments);
}

Result<void> check_add_one(const Arguments& arguments) {
  const std::int64_t threads = arguments.parameters<AddOneParameters>().threads;
  return threads <= 1024 ? Result<void>{}
                         : invalid("threads is {}, but the limit is 1024", threads);
}

void fault_on_host(const Arguments& /*arguments*/) {
  throw std::runtime_error("a store through a null pointer");
}

Result<void> throwing_launch(DeviceStream& /*stream*/, const Arguments& /*arguments*/) {
  throw std::runtime_error("thrown on purpose");
}

const Kernel gate_kernel{{gate_on_mock}, {CUACTOR_IF_CUDA(gate_on_cuda)}, "Gate"};
const Kernel mix_kernel{{launch_on_host<mix_on_host>}, {CUACTOR_IF_CUDA(mix_on_cuda)}, "Mix"};
const Kernel add_one_kernel{{add_one_on_mock}, {CUACTOR_IF_CUDA(add_one_on_cuda)}, "AddOne"};
const Kernel fault_kernel{
    {launch_on_host<fault_on_host>}, {CUACTOR_IF_CUDA(fault_on_cuda)}, "Fault"};
const Kernel throwing_kernel{{throwing_launch}, {throwing_launch}, "Throw"};

class GatePlan final : public CustomPlan {
 public:
  explicit GatePlan(Arguments gate) : gate_(std::move(gate)) {}

  [[nodiscard]] const char* name() const override { return gate_kernel.name; }
  [[nodiscard]] std::string route() const override { return "a probe"; }
  [[nodiscard]] Result<void> check(const Arguments& /*arguments*/) const override { return {}; }
  Result<void> run(DeviceStream& stream, const Arguments& /*arguments*/,
                   void* /*workspace*/) override {
    return gate_kernel.launch(stream, gate_);
  }

 private:
  Arguments gate_;
};

std::shared_ptr<PlanFlags> map_flags(int file) {
  void* flags = ftruncate(file, sizeof(PlanFlags)) == 0
                    ? mmap(nullptr, sizeof(PlanFlags), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                    : MAP_FAILED;
  if (flags == MAP_FAILED) {
    throw std::runtime_error("the flags of the plan builds cannot be mapped");
  }
  return {static_cast<PlanFlags*>(flags), [](void* mapped) { munmap(mapped, sizeof(PlanFlags)); }};
}

struct PlannedParameters {
  AddOneParameters add_one;
  PlanBuilds* builds;
  std::int64_t process;
  std::int64_t file;
  std::int64_t variant;
};

class ProbePlan final : public Plan {
 public:
  explicit ProbePlan(std::shared_ptr<PlanFlags> builds) : builds_(std::move(builds)) {
    ++builds_->plans_alive;
  }
  ~ProbePlan() override { --builds_->plans_alive; }

  [[nodiscard]] std::string route() const override { return "a probe"; }
  [[nodiscard]] std::size_t workspace_bytes() const override { return 4096; }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    CUACTOR_TRY(stream.zero(workspace, workspace_bytes()));
    return add_one_kernel.on(stream.backend()).launch(stream, arguments);
  }

 private:
  std::shared_ptr<PlanFlags> builds_;
};

std::shared_ptr<PlanFlags> flags_of(const PlannedParameters& parameters) {
  if (parameters.process == getpid()) {
    return parameters.builds->flags;
  }
  const std::string path = fmt::format("/proc/{}/fd/{}", parameters.process, parameters.file);
  const int file = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
  std::shared_ptr<PlanFlags> flags = map_flags(file);
  close(file);
  return flags;
}

Result<std::unique_ptr<Plan>> build_probe(Context& /*context*/, const Arguments& arguments) {
  const std::shared_ptr<PlanFlags> builds = flags_of(arguments.parameters<PlannedParameters>());
  ++builds->started;
  if (!eventually([&] { return !builds->hold; }) || builds->fail) {
    return Error{ErrorCode::unsupported, "no engine takes it"};
  }
  return std::make_unique<ProbePlan>(builds);
}

const Kernel planned_kernel{{.build = build_probe}, {.build = build_probe}, "Planned"};

const RequestKind mix_kind{"Mix", nullptr, &mix_kernel, true};
const RequestKind add_one_kind{"AddOne", check_add_one, &add_one_kernel, true};
const RequestKind fault_kind{"Fault", nullptr, &fault_kernel};
const RequestKind throwing_kind{"Throw", nullptr, &throwing_kernel};
const RequestKind planned_kind{"Planned", nullptr, &planned_kernel};

}  // namespace

std::vector<const Kernel*> probe_kernels() {
  return {&gate_kernel,  &mix_kernel,      &add_one_kernel,
          &fault_kernel, &throwing_kernel, &planned_kernel};
}

PlanBuilds::PlanBuilds() : file(memfd_create("plan-builds", MFD_CLOEXEC)), flags(map_flags(file)) {}

PlanBuilds::~PlanBuilds() {
  close(file);
}

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = Clock::now() + patience;
  while (!condition()) {
    if (Clock::now() > deadline) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
}

Gate::Gate(const Device& gpu, const Sender& stream, Queued)
    : flags_(gpu.pinned<std::int32_t>(gate_flags).value()) {
  std::ranges::fill(flags_, 0);
  const std::chrono::nanoseconds timeout = patience * (backend() == Backend::cuda ? 1 : 6);
  const auto call = [&](SubmitQueue& queue) {
    Arguments gate{{{Layout::packed({gate_flags}), flags_.data(), DType::i32}},
                   bytes_of(GateParameters{timeout.count()})};
    return submit_custom_plan(queue, std::make_shared<GatePlan>(std::move(gate)), {});
  };
  passed_ = stream.send(Probe<decltype(call)>{call});
}

Gate::Gate(const Device& gpu, const Sender& stream) : Gate(gpu, stream, Queued{}) {
  REQUIRE(eventually([this] { return flag(flags_.data(), gate_reached) != 0; }));
}

Gate::~Gate() {
  open();
  static_cast<void>(passed_.get());
  CHECK(flag(flags_.data(), gate_timed_out).load() == 0);
}

void Gate::open() {
  flag(flags_.data(), gate_open) = 1;
}

Future<void> mix(const Sender& stream, Tensor<std::uint32_t> source,
                 Tensor<std::uint32_t> destination) {
  return send(stream, mix_kind,
              {reads("source", source), writes("destination", destination, true)});
}

Future<void> add_one(const Sender& stream, Tensor<float> tensor, std::int64_t threads) {
  return send(stream, add_one_kind, {writes("tensor", tensor, true)}, AddOneParameters{threads});
}

Future<void> fault(const Sender& stream) {
  return send(stream, fault_kind, {});
}

Future<void> throw_at_launch(const Sender& stream, Tensor<float> output) {
  return send(stream, throwing_kind, {writes("output", output)});
}

Future<void> planned(const Sender& stream, Tensor<float> tensor, PlanBuilds& builds,
                     std::int64_t variant, const SendOptions& options) {
  return send(stream, planned_kind, {writes("tensor", tensor, true)},
              PlannedParameters{{256}, &builds, getpid(), builds.file, variant}, &options);
}

}  // namespace cuactor::test
