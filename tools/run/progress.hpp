#pragma once

#include <string>
#include <thread>
#include <utility>

#include <cuactor/models.hpp>

namespace run {

/// While it lives, says now and then on standard error what takes so long. A step of under two
/// seconds shows nothing.
class Progress {
 public:
  /// Such as "loading the model".
  explicit Progress(std::string activity);

 private:
  std::jthread thread_;
};

/// Waits for the future's value, and throws its error.
template <class T>
T await(std::string activity, cuactor::Future<T> future) {
  const Progress progress(std::move(activity));
  return std::move(future).get().value();
}

}  // namespace run
