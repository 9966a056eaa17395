#include <cmath>
#include <cstdint>
#include <utility>
#include <variant>

#include "network.hpp"
#include "resnet.hpp"
#include "vit.hpp"

namespace classify {
namespace {

using cuactor::Format;
using cuactor::Sender;
using cuactor::Tensor;

template <class To, class From>
Tensor<To> cast(const Sender& gpu, const Tensor<From>& source, Format format) {
  Tensor<To> result = gpu.uninitialized<To>(source.shape(), format);
  gpu.send(cuactor::Cast<From, To>{.source = source, .destination = result});
  return result;
}

template <class T>
Tensor<float> logits_of(const Sender& gpu, const Network<T>& network, const Tensor<float>& images) {
  return cast<float>(gpu, network.forward(gpu, cast<T>(gpu, images, Format::channels_last)),
                     Format::row_major);
}

Tensor<float> softmax(const Sender& gpu, const Tensor<float>& logits) {
  Tensor<float> result = gpu.uninitialized<float>(logits.shape());
  gpu.send(cuactor::SoftmaxForward<float>{.x = logits, .y = result});
  return result;
}

}  // namespace

template <cuactor::Floating T>
std::unique_ptr<Network<T>> Network<T>::load(const Sender& gpu, const Model& model) {
  if (const auto* vit = std::get_if<VitModel>(&model.network)) {
    return std::make_unique<Vit<T>>(gpu, *vit);
  }
  return std::make_unique<ResNet<T>>(gpu, std::get<ResNetModel>(model.network));
}

template <cuactor::Floating T>
Tensor<float> Network<T>::probabilities(const Sender& gpu, const Tensor<float>& images) const {
  return softmax(gpu, logits_of(gpu, *this, images));
}

template <cuactor::Floating T>
Scores Network<T>::classify(const Sender& gpu, std::vector<float> input) const {
  const std::int64_t side = std::lround(std::sqrt(static_cast<double>(input.size()) / 3));
  const Tensor<float> image = gpu.upload<float>({1, 3, side, side}, std::move(input));
  const Tensor<float> logits = logits_of(gpu, *this, image);
  const Tensor<float> shares = softmax(gpu, logits);
  auto logits_on_host = gpu.download(logits);
  auto probabilities_on_host = gpu.download(shares);
  return {.logits = std::move(logits_on_host).get().value(),
          .probabilities = std::move(probabilities_on_host).get().value()};
}

template class Network<float>;
template class Network<cuactor::Half>;

}  // namespace classify
