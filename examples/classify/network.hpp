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
  [[nodiscard]] cuactor::Tensor<T> forward(const cuactor::Sender& gpu,
                                           const cuactor::Tensor<T>& images) const {
    return send_layers(gpu, gpu, images);
  }
  /// The same in a graph, where independent layers run side by side.
  [[nodiscard]] cuactor::Tensor<T> forward(const cuactor::Recorder& graph,
                                           const cuactor::Tensor<T>& images) const {
    return send_layers(graph, graph.stream(), images);
  }

  /// Takes one `Preprocessor::normalize`d square there and back. Throws `cuactor::Exception`.
  [[nodiscard]] Scores classify(const cuactor::Sender& gpu, std::vector<float> input) const;

 private:
  /// `side` takes the layers that the next ones do not wait for.
  [[nodiscard]] virtual cuactor::Tensor<T> send_layers(const cuactor::Sender& gpu,
                                                       const cuactor::Sender& side,
                                                       const cuactor::Tensor<T>& images) const = 0;
};

}  // namespace classify
