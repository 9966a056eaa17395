#pragma once

#include <memory>
#include <mutex>

#include <cuactor/cuactor.hpp>

#include "files/model.hpp"
#include "network.hpp"

namespace classify {

/// A network that is loaded again in each restart of its device. Thread-safe.
template <cuactor::Floating T>
class LastingNetwork {
 public:
  /// `model` must outlive this. Throws `cuactor::Exception` if the weights cannot be uploaded.
  LastingNetwork(const cuactor::Device& gpu, const Model& model)
      : network_(Network<T>::load(gpu, model)),
        reloading_(gpu.on_restart([this, &model](const cuactor::Stream& stream) {
          std::shared_ptr<const Network<T>> loaded = Network<T>::load(stream, model);
          const std::scoped_lock lock(mutex_);
          network_.swap(loaded);
          return cuactor::Result<void>{};
        })) {}
  LastingNetwork(const LastingNetwork&) = delete;
  LastingNetwork& operator=(const LastingNetwork&) = delete;
  ~LastingNetwork() { reloading_.cancel(); }

  /// The one that was loaded last.
  std::shared_ptr<const Network<T>> operator->() const {
    const std::scoped_lock lock(mutex_);
    return network_;
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Network<T>> network_;
  cuactor::Subscription reloading_;
};

}  // namespace classify
