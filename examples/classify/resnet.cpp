#include <cstddef>
#include <utility>

#include "resnet.hpp"
#include "upload.hpp"

namespace classify {
namespace {

using cuactor::Activation;
using cuactor::Format;
using cuactor::PoolMode;
using cuactor::Sender;
using cuactor::Tensor;

/// Gives the request a new `y`, and sends it. Its future is not needed: the runtime orders the
/// requests by their tensors, and `y` carries any failure.
template <class T, template <class> class Request>
Tensor<T> compute(const Sender& gpu, Request<T> request, Format format = Format::channels_last) {
  Tensor<T> y = gpu.uninitialized<T>(request.output_shape().value(), format);
  request.y = y;
  gpu.send(std::move(request));
  return y;
}

}  // namespace

template <cuactor::Floating T>
ResNet<T>::Convolution::Convolution(const Sender& gpu, const FoldedConvolution& folded)
    : weights(upload<T>(gpu, {folded.outputs, folded.inputs, folded.window, folded.window},
                        folded.weights, Format::channels_last)),
      bias(upload<T>(gpu, {folded.outputs}, folded.bias)),
      stride(folded.stride) {}

template <cuactor::Floating T>
Tensor<T> ResNet<T>::Convolution::operator()(const Sender& gpu, const Tensor<T>& x,
                                             Activation activation,
                                             const Tensor<T>& residual) const {
  const std::int64_t padding = weights.shape()[2] / 2;
  return compute(gpu, cuactor::ConvForward<T>{.x = x,
                                              .w = weights,
                                              .padding = {padding, padding},
                                              .stride = {stride, stride},
                                              .bias = bias,
                                              .residual = residual,
                                              .activation = activation});
}

template <cuactor::Floating T>
ResNet<T>::ResNet(const Sender& gpu, const ResNetModel& model)
    : stem_(gpu, model.stem),
      head_weights_(
          upload<T>(gpu, {std::ssize(model.head_bias), model.blocks.back().layers.back().outputs},
                    model.head_weights)),
      head_bias_(upload<T>(gpu, {std::ssize(model.head_bias)}, model.head_bias)) {
  for (const auto& [layers, shortcut] : model.blocks) {
    ResidualBlock<Convolution>& block = blocks_.emplace_back();
    for (const FoldedConvolution& layer : layers) {
      block.layers.emplace_back(gpu, layer);
    }
    if (shortcut) {
      block.shortcut.emplace(gpu, *shortcut);
    }
  }
}

template <cuactor::Floating T>
Tensor<T> ResNet<T>::forward(const Sender& gpu, const Tensor<T>& images) const {
  Tensor<T> x = stem_(gpu, images, Activation::relu);
  x = compute(
      gpu,
      cuactor::PoolForward<T>{
          .x = x, .mode = PoolMode::max, .window = {3, 3}, .padding = {1, 1}, .stride = {2, 2}});
  for (const auto& [layers, shortcut] : blocks_) {
    const Tensor<T> residual = shortcut ? (*shortcut)(gpu, x, Activation::identity) : x;
    for (std::size_t layer = 0; layer + 1 < layers.size(); ++layer) {
      x = layers[layer](gpu, x, Activation::relu);
    }
    x = layers.back()(gpu, x, Activation::relu, residual);
  }
  x = compute(gpu, cuactor::PoolForward<T>{
                       .x = x, .mode = PoolMode::average, .window = {x.shape()[2], x.shape()[3]}});
  return compute(gpu,
                 cuactor::Matmul<T>{.a = x.reshape({x.shape()[0], x.shape()[1]}),
                                    .b = head_weights_.permute({1, 0}),
                                    .bias = head_bias_},
                 Format::row_major);
}

template class ResNet<float>;
template class ResNet<cuactor::Half>;

}  // namespace classify
