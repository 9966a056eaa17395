#pragma once

#include <cstdint>
#include <vector>

#include <cuactor/cuactor.hpp>

#include "files/vit_model.hpp"
#include "network.hpp"

namespace classify {

/// A vision transformer. A pass allocates six tensors, and sends seven requests for each layer and
/// three more.
template <cuactor::Floating T>
class Vit final : public Network<T> {
 public:
  /// Uploads the weights and waits for them. Throws `cuactor::Exception` if that fails.
  Vit(const cuactor::Sender& gpu, const VitModel& model);

  [[nodiscard]] cuactor::Tensor<T> forward(const cuactor::Sender& gpu,
                                           const cuactor::Tensor<T>& images) const override;

 private:
  /// An `Affine` on the device. A linear layer's weights are viewed as [inputs, outputs].
  struct Layer {
    cuactor::Tensor<T> weights{};
    cuactor::Tensor<T> bias{};
  };

  static Layer upload_norm(const cuactor::Sender& gpu, const Affine& norm);
  static Layer upload_linear(const cuactor::Sender& gpu, const Affine& linear);

  /// [N, tokens, width]: zeros for the class token, and then each patch's projection.
  [[nodiscard]] cuactor::Tensor<T> embed(const cuactor::Sender& gpu,
                                         const cuactor::Tensor<T>& images) const;

  std::int64_t grid_;
  std::int64_t heads_;
  double epsilon_;
  cuactor::Activation activation_;
  cuactor::Tensor<T> patch_weights_;
  cuactor::Tensor<T> positions_;
  std::vector<EncoderLayer<Layer>> layers_;
  Layer final_norm_;
  Layer head_;
};

extern template class Vit<float>;
extern template class Vit<cuactor::Half>;

}  // namespace classify
