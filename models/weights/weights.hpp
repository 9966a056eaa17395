#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <cuactor/base/async/future.hpp>
#include <cuactor/messages/tensor/tensor.hpp>
#include <cuactor/models/weights/checkpoint.hpp>

namespace cuactor {

class Sender;

namespace detail {
struct LoadedWeights;
}

struct WeightOptions {
  /// What the floating tensors become: f32, f64, f16 or bf16. The others stay as they are stored.
  std::optional<DType> dtype{};
  /// Says by its name whether a tensor is loaded. By default all are. It is called on a background
  /// thread, before the future settles.
  std::function<bool(const std::string& name)> select{};
};

/// A checkpoint's tensors on a device, from `load_weights`. They outlast restarts. It is
/// thread-safe and cheap to copy. A tensor that was taken from it stays valid without it.
class Weights {
 public:
  // Declared so that a move copies, and no handle is ever empty.
  Weights(const Weights&) = default;
  Weights& operator=(const Weights&) = default;

  /// Never waits or throws. If the tensor was not loaded, the reason shows in `Tensor::ready()` and
  /// in whatever uses the tensor.
  [[nodiscard]] AnyTensor operator[](std::string_view name) const;
  /// The same, and it is an error too if the tensor has another shape.
  [[nodiscard]] AnyTensor get(std::string_view name, const Dims& shape) const;

  /// Whether a tensor of that name was loaded.
  [[nodiscard]] bool contains(std::string_view name) const;
  /// Those that were loaded, sorted.
  [[nodiscard]] const std::vector<std::string>& names() const;
  [[nodiscard]] const Checkpoint& checkpoint() const;

 private:
  friend detail::LoadedWeights;
  explicit Weights(std::shared_ptr<const detail::LoadedWeights> loaded)
      : loaded_(std::move(loaded)) {}

  std::shared_ptr<const detail::LoadedWeights> loaded_;
};

/// Puts a checkpoint's tensors on a device, as `load_tensors` does. A tensor whose dtype or rank
/// cuactor cannot hold is left out, and is an error only for whoever asks for it.
[[nodiscard]] Future<Weights> load_weights(const Sender& sender, const Checkpoint& checkpoint,
                                           WeightOptions options = {});
/// The same, after `Checkpoint::open`, which is done in the background too.
[[nodiscard]] Future<Weights> load_weights(const Sender& sender, std::filesystem::path path,
                                           WeightOptions options = {});

}  // namespace cuactor
