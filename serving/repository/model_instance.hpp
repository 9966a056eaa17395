#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <cuactor/base/gate.hpp>
#include <cuactor/serving/repository/model_loader.hpp>

namespace cuactor::detail::serving {

/// One version, loaded on one device. `load`, `warm_up` and `release` wait, so they are for
/// background threads, one call at a time. A stop token ends the wait of the first two.
class ModelInstance {
 public:
  /// Makes a client of that name, and loads the model there. After a failure its memory is free.
  static Result<std::shared_ptr<ModelInstance>> load(const Device& device, const std::string& name,
                                                     const ModelSettings& settings,
                                                     ModelLoader& loader,
                                                     const std::stop_token& stop);
  explicit ModelInstance(const Device& device) : device_(device) {}

  Result<void> warm_up(const ModelSettings& settings, const std::stop_token& stop) const;
  /// Waits for its users, drops the model, and waits until the memory is back with the system.
  /// Gives the model's last counters.
  ModelStatistics release();

  [[nodiscard]] const Device& device() const { return device_; }
  /// As `Device::status` and `Health::generation`, but without a lock.
  [[nodiscard]] bool is_open() const;
  [[nodiscard]] std::uint64_t generation() const;

  /// Only those inside may call the next two, and nobody may enter once `release` has begun.
  Gate& users() { return users_; }
  [[nodiscard]] const Model& model() const { return *model_; }
  [[nodiscard]] const Client& client() const { return *client_; }

 private:
  Result<void> make_client(const std::string& name, const ModelSettings& settings);

  const Device device_;
  std::optional<Client> client_;
  std::optional<Model> model_;
  Gate users_;
};

}  // namespace cuactor::detail::serving
