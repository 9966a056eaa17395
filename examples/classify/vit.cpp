#include "upload.hpp"
#include "vit.hpp"

namespace classify {
namespace {

using cuactor::Activation;
using cuactor::Sender;
using cuactor::Tensor;

/// The view [N, heads, tokens, head size] of [N, tokens, heads * head size].
template <class T>
Tensor<T> by_head(const Tensor<T>& x, std::int64_t heads) {
  const cuactor::Dims& shape = x.shape();
  return x.reshape({shape[0], shape[1], heads, shape[2] / heads}).permute({0, 2, 1, 3});
}

}  // namespace

template <cuactor::Floating T>
auto Vit<T>::upload_norm(const Sender& gpu, const Affine& norm) -> Layer {
  const std::int64_t width = std::ssize(norm.bias);
  return {upload<T>(gpu, {width}, norm.weights), upload<T>(gpu, {width}, norm.bias)};
}

template <cuactor::Floating T>
auto Vit<T>::upload_linear(const Sender& gpu, const Affine& linear) -> Layer {
  const std::int64_t outputs = std::ssize(linear.bias);
  const std::int64_t inputs = std::ssize(linear.weights) / outputs;
  return {upload<T>(gpu, {outputs, inputs}, linear.weights).permute({1, 0}),
          upload<T>(gpu, {outputs}, linear.bias)};
}

template <cuactor::Floating T>
Vit<T>::Vit(const Sender& gpu, const VitModel& model)
    : grid_(model.grid()),
      heads_(model.heads),
      epsilon_(model.epsilon),
      activation_(model.activation),
      patch_weights_(upload<T>(gpu, {model.width, 3, model.patch_size, model.patch_size},
                               model.patch_weights, cuactor::Format::channels_last)),
      positions_(upload<T>(gpu, {model.tokens(), model.width}, model.positions)),
      final_norm_(upload_norm(gpu, model.final_norm)),
      head_(upload_linear(gpu, model.head)) {
  for (const EncoderLayer<Affine>& layer : model.layers) {
    EncoderLayer<Layer>& added = layers_.emplace_back();
    added.attention_norm = upload_norm(gpu, layer.attention_norm);
    added.qkv = upload_linear(gpu, layer.qkv);
    added.projection = upload_linear(gpu, layer.projection);
    added.mlp_norm = upload_norm(gpu, layer.mlp_norm);
    added.expansion = upload_linear(gpu, layer.expansion);
    added.contraction = upload_linear(gpu, layer.contraction);
  }
}

template <cuactor::Floating T>
Tensor<T> Vit<T>::embed(const Sender& gpu, const Tensor<T>& images) const {
  const std::int64_t batch = images.shape()[0];
  const std::int64_t tokens = positions_.shape()[0];
  const std::int64_t width = positions_.shape()[1];
  const std::int64_t patch = patch_weights_.shape()[2];
  Tensor<T> x = gpu.zeros<T>({batch, tokens, width});
  // Channels last, a convolution's output is already a row for each patch.
  gpu.send(cuactor::ConvForward<T>{
      .x = images,
      .w = patch_weights_,
      .y = x.slice(1, 1, tokens).reshape({batch, grid_, grid_, width}).permute({0, 3, 1, 2}),
      .stride = {patch, patch}});
  return x;
}

template <cuactor::Floating T>
Tensor<T> Vit<T>::forward(const Sender& gpu, const Tensor<T>& images) const {
  // Every layer reuses these. `x` is what the last branch gave, until a norm adds it to the running
  // `sum` and puts the next branch's input in its place.
  const Tensor<T> x = embed(gpu, images);
  const std::int64_t batch = x.shape()[0];
  const std::int64_t tokens = x.shape()[1];
  const std::int64_t width = x.shape()[2];
  const Tensor<T> sum = gpu.uninitialized<T>(x.shape());
  const Tensor<T> qkv = gpu.uninitialized<T>({batch, tokens, 3 * width});
  const Tensor<T> attended = gpu.uninitialized<T>(x.shape());
  const Tensor<T> expanded =
      gpu.uninitialized<T>({batch, tokens, layers_.front().expansion.bias.size()});
  const cuactor::AttentionForward<T> attention{
      .q = by_head(qkv.slice(2, 0, width), heads_),
      .k = by_head(qkv.slice(2, width, 2 * width), heads_),
      .v = by_head(qkv.slice(2, 2 * width, 3 * width), heads_),
      .y = by_head(attended, heads_)};

  // The first norm adds the positions, which a stride of zero repeats for each image.
  Tensor<T> residual = positions_.buffer().view(x.shape(), {0, width, 1}, 0);
  const auto add_and_normalize = [&](const Layer& norm) {
    gpu.send(cuactor::LayerNormForward<T>{.x = x,
                                          .y = x,
                                          .scale = norm.weights,
                                          .bias = norm.bias,
                                          .epsilon = epsilon_,
                                          .residual = residual,
                                          .sum = sum});
    residual = sum;
  };
  const auto multiply = [&](const Tensor<T>& input, const Layer& linear, const Tensor<T>& output,
                            Activation activation = Activation::identity) {
    gpu.send(cuactor::Matmul<T>{.a = input,
                                .b = linear.weights,
                                .y = output,
                                .bias = linear.bias,
                                .activation = activation});
  };

  for (const EncoderLayer<Layer>& layer : layers_) {
    add_and_normalize(layer.attention_norm);
    multiply(x, layer.qkv, qkv);
    gpu.send(attention);
    multiply(attended, layer.projection, x);
    add_and_normalize(layer.mlp_norm);
    multiply(x, layer.expansion, expanded, activation_);
    multiply(expanded, layer.contraction, x);
  }
  add_and_normalize(final_norm_);
  Tensor<T> logits = gpu.uninitialized<T>({batch, head_.bias.size()});
  multiply(x.slice(1, 0, 1).reshape({batch, width}), head_, logits);
  return logits;
}

template class Vit<float>;
template class Vit<cuactor::Half>;

}  // namespace classify
