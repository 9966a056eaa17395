#include <utility>

#include <cuactor/actors/handles/handles.hpp>
#include <cuactor/actors/runtime_state.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/service/mock_listing.hpp>
#include <cuactor/testing/controller.hpp>
#include <cuactor/testing/controller_state.hpp>

namespace cuactor::testing {
namespace {

using detail::ControllerState;
using detail::Handles;
using detail::invalid;

/// Throws the error, if there is one.
template <class T>
T require(const char* call, const Result<T>& result) {
  if (!result) {
    throw Exception(detail::within(call, result.error()));
  }
  return result.value();
}

Result<void> check(const ControllerOptions& options) {
  if (options.devices < 0) {
    return invalid("devices is {}, but must not be negative", options.devices);
  }
  if (options.memory_bytes == 0) {
    return invalid("memory_bytes is 0, but must be at least 1");
  }
  if (options.patience.count() < 1 || options.hold_limit.count() < 1) {
    return invalid("patience is {} ms and hold_limit {} ms, but both must be at least 1",
                   options.patience.count(), options.hold_limit.count());
  }
  return {};
}

Result<std::shared_ptr<ControllerState>> attach(Runtime& runtime,
                                                const ControllerOptions& options) {
  CUACTOR_TRY(check(options));
  detail::RuntimeState* state = Handles::state(runtime);
  if (state == nullptr) {
    return invalid("the runtime was moved from");
  }
  auto controller = std::make_shared<ControllerState>(options, state->continuations());
  CUACTOR_TRY(controller->begin());
  if (const Result<void> installed = state->install(controller); !installed) {
    controller->end();
    return installed.error();
  }
  return controller;
}

}  // namespace

Scope::Scope(const Stream& stream)
    : Scope(Handles::device(Handles::record(stream).device()), stream.id()) {}

Scope Scope::client(std::string name) {
  Scope scope;
  scope.client_ = std::move(name);
  return scope;
}

Controller::Controller(Runtime& runtime, const ControllerOptions& options)
    : state_(require("Controller", attach(runtime, options))) {
  detail::begin_mock_listing(this, options.devices, options.memory_bytes);
}

Controller::~Controller() {
  detail::end_mock_listing(this);
  state_->end();
}

std::vector<Device> Controller::devices() const {
  std::vector<Device> devices;
  for (const auto& device : state_->devices()) {
    devices.push_back(Handles::device(*device));
  }
  return devices;
}

void Controller::hold(const Scope& streams) {
  state_->hold(require("Controller::hold", state_->select(streams)));
}

void Controller::release(const Scope& streams) {
  state_->release(require("Controller::release", state_->select(streams)));
}

Result<RequestRecord> Controller::step(const Scope& streams) {
  const char* call = "Controller::step";
  Result<RequestRecord> stepped = state_->step(require(call, state_->select(streams)));
  return stepped ? std::move(stepped) : detail::within(call, stepped.error());
}

void Controller::settle() {
  require("Controller::settle", state_->settle());
}

void Controller::inject(Fault fault, const Target& target) {
  const char* call = "Controller::inject";
  if (target.nth == 0) {
    require<void>(call, invalid("nth is 0, but counts from 1"));
  }
  state_->inject({fault, target.request, require(call, state_->select(target.on)), target.nth});
}

void Controller::finish_plans() {
  state_->finish_plans();
}

std::vector<RequestRecord> Controller::requests() const {
  return state_->requests();
}

std::vector<RequestRecord> Controller::pending() const {
  return state_->pending();
}

std::vector<Leak> Controller::leaks() {
  settle();
  return state_->audit().leaks();
}

std::vector<UnwrittenRead> Controller::unwritten_reads() {
  settle();
  return state_->audit().unwritten_reads();
}

void Controller::clear() {
  settle();
  state_->clear();
}

}  // namespace cuactor::testing
