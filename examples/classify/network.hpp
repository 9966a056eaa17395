#pragma once

#include <memory>
#include <vector>

#include <cuactor/cuactor.hpp>

#include "files/model.hpp"

namespace classify {

/// One score per class.
struct Scores {
  std::vector<float> logits{};
  std::vector<float> probabilities{};
};

/// A model on a device, for `T` of `float` or `cuactor::Half`. Any number of threads and streams
/// can run it at once.
template <cuactor::Floating T>
class Network {
 public:
  /// Uploads the weights and waits for them. Throws `cuactor::Exception` if that fails.
  static std::unique_ptr<Network> load(const cuactor::Sender& gpu, const Model& model);

  virtual ~Network() = default;

  /// Sends the whole network for images [N, 3, H, W], best channels last, and gives the logits
  /// [N, classes] without waiting. A request that fails passes its error on to whatever reads them.
  [[nodiscard]] virtual cuactor::Tensor<T> forward(const cuactor::Sender& gpu,
                                                   const cuactor::Tensor<T>& images) const = 0;

  /// As `forward`, from f32 images in any layout to f32 probabilities.
  [[nodiscard]] cuactor::Tensor<float> probabilities(const cuactor::Sender& gpu,
                                                     const cuactor::Tensor<float>& images) const;

  /// Takes one `Preprocessor::normalize`d square there and back. Throws `cuactor::Exception`.
  [[nodiscard]] Scores classify(const cuactor::Sender& gpu, std::vector<float> input) const;
};

}  // namespace classify
