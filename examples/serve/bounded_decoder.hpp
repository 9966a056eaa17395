#pragma once

#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <string_view>

#include "files/image.hpp"
#include "files/preprocessor.hpp"

namespace serve {

/// A small file can hold many pixels, so a limit on bodies does not bound the memory for decoding.
/// This decodes at most twice `max_pixels` at once, and makes other images wait. Thread-safe.
class BoundedDecoder {
 public:
  explicit BoundedDecoder(std::size_t max_pixels)
      : max_pixels_(max_pixels), free_pixels_(2 * max_pixels) {}

  /// Throws as `decode_image` does.
  classify::Image square(std::string_view bytes, const classify::Preprocessor& preprocessor) {
    // Only the decoder knows an image's size. It reads just the header of one that is over its
    // limit, so we begin with a small claim, and double it until the image fits.
    for (int halvings = 5;; --halvings) {
      const std::size_t limit = max_pixels_ >> halvings;
      const std::shared_ptr<void> claimed = claim(limit);
      try {
        return preprocessor.square(classify::decode_image(bytes, "the image", limit));
      } catch (const classify::TooManyPixels&) {
        if (halvings == 0) {
          throw;
        }
      }
    }
  }

 private:
  /// Waits only for threads that are decoding. The pixels go back when the result is dropped.
  std::shared_ptr<void> claim(std::size_t pixels) {
    const std::scoped_lock turn(turn_);  // So that small images cannot keep a large one waiting.
    std::unique_lock lock(mutex_);
    freed_.wait(lock, [&] { return free_pixels_ >= pixels; });
    free_pixels_ -= pixels;
    lock.unlock();
    return {nullptr, [this, pixels](void* /*none*/) {
              const std::scoped_lock giving_back(mutex_);
              free_pixels_ += pixels;
              freed_.notify_one();
            }};
  }

  std::size_t max_pixels_;
  std::size_t free_pixels_;
  std::mutex turn_;
  std::mutex mutex_;
  std::condition_variable freed_;
};

}  // namespace serve
