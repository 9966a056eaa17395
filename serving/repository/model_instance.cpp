#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include <cuactor/actors/handles/handles.hpp>
#include <cuactor/actors/state/observer.hpp>
#include <cuactor/base/shortage.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/repository/device_slot.hpp>
#include <cuactor/serving/repository/model_instance.hpp>

namespace cuactor::detail::serving {
namespace {

/// The future may be the application's, which a shutdown cannot make settle.
template <class T>
Result<T> wait_unless_stopped(Future<T> future, const std::stop_token& stop) {
  while (!future.wait_for(std::chrono::milliseconds(20))) {
    if (stop.stop_requested()) {
      return repository_has_shut_down();
    }
  }
  return std::move(future).get();
}

/// A model's graphs and buffers are freed by other threads, soon after it is dropped. The wait is
/// bounded, since a `ModelSource::load` may have kept a tensor or a copy of the model.
void wait_for_free_memory(const Client& client) {
  const Clock::time_point deadline = deadline_after(std::chrono::seconds(2));
  for (Backoff backoff; Clock::now() < deadline; std::this_thread::sleep_for(backoff.next())) {
    if (client.live_bytes() == 0 && client.load().requests == 0) {
      return;
    }
  }
}

}  // namespace

Result<std::shared_ptr<ModelInstance>> ModelInstance::load(const Device& device,
                                                           const std::string& name,
                                                           const ModelSettings& settings,
                                                           ModelLoader& loader,
                                                           const std::stop_token& stop) {
  auto instance = std::make_shared<ModelInstance>(device);
  CUACTOR_TRY(instance->make_client(name, settings));
  Result<Model> model =
      guarded([&] { return wait_unless_stopped(loader.load(device, instance->client()), stop); });
  if (!model) {
    instance->release();
    return model.error();
  }
  instance->model_ = *model;
  return instance;
}

// While a version is reloaded, its predecessor still has the name.
Result<void> ModelInstance::make_client(const std::string& name, const ModelSettings& settings) {
  const std::vector<ClientStatistics> others = device_.statistics().clients;
  std::string unused = name;
  for (int number = 2; std::ranges::count(others, unused, &ClientStatistics::name) > 0; ++number) {
    unused = fmt::format("{}#{}", name, number);
  }
  const Result<Client> client = device_.client(
      {.name = unused, .memory_limit = settings.memory_limit, .priority = settings.priority});
  CUACTOR_TRY(client);
  client_ = *client;
  if (Observer* observer = Handles::record(device_).observer()) {
    observer->add_passing_client(unused);
  }
  return {};
}

Result<void> ModelInstance::warm_up(const ModelSettings& settings,
                                    const std::stop_token& stop) const {
  return guarded([&]() -> Result<void> {
    if (settings.warm_up.empty()) {
      return wait_unless_stopped(model_->warm_up(), stop);
    }
    for (const std::vector<InputShape>& shapes : settings.warm_up) {
      CUACTOR_TRY(wait_unless_stopped(model_->warm_up(shapes), stop));
    }
    return {};
  });
}

ModelStatistics ModelInstance::release() {
  while (!users_.wait_until_empty(deadline_after(std::chrono::hours(1)))) {
  }
  ModelStatistics last = model_ ? model_->statistics() : ModelStatistics{};
  model_.reset();
  if (device_.status()) {
    wait_for_free_memory(*client_);
    // It waits for running kernels, and a neighbour's may never end.
    static_cast<void>(device_.trim().wait_for(std::chrono::seconds(10)));
  }
  if (Observer* observer = Handles::record(device_).observer()) {
    observer->remove_passing_client(client_->name());
  }
  client_.reset();
  return last;
}

bool ModelInstance::is_open() const {
  return Handles::record(device_).supervision().phase() == Phase::open;
}

std::uint64_t ModelInstance::generation() const {
  return Handles::record(device_).generation();
}

}  // namespace cuactor::detail::serving
