#pragma once

#include <cstdint>
#include <vector>

#include <cuactor/cuactor.hpp>

#include "files/resnet_model.hpp"
#include "network.hpp"

namespace classify {

/// A residual network, channels last.
template <cuactor::Floating T>
class ResNet final : public Network<T> {
 public:
  /// Uploads the weights and waits for them. Throws `cuactor::Exception` if that fails.
  ResNet(const cuactor::Sender& gpu, const ResNetModel& model);

  [[nodiscard]] cuactor::Tensor<T> forward(const cuactor::Sender& gpu,
                                           const cuactor::Tensor<T>& images) const override;

 private:
  struct Convolution {
    Convolution(const cuactor::Sender& gpu, const FoldedConvolution& folded);

    [[nodiscard]] cuactor::Tensor<T> operator()(const cuactor::Sender& gpu,
                                                const cuactor::Tensor<T>& x,
                                                cuactor::Activation activation,
                                                const cuactor::Tensor<T>& residual = {}) const;

    cuactor::Tensor<T> weights;
    cuactor::Tensor<T> bias;
    std::int64_t stride;
  };

  Convolution stem_;
  std::vector<ResidualBlock<Convolution>> blocks_;
  cuactor::Tensor<T> head_weights_;
  cuactor::Tensor<T> head_bias_;
};

extern template class ResNet<float>;
extern template class ResNet<cuactor::Half>;

}  // namespace classify
