// Copies of 256 MiB between the host and the device, each sent and awaited.

#include <algorithm>
#include <chrono>
#include <utility>

#include "long_kernel.hpp"
#include "noise.hpp"
#include "raw.hpp"
#include "row.hpp"
#include "timing.hpp"

namespace cuactor::bench {
namespace {

/// The same values, on the host and on the device, for each side.
struct Copies {
  static constexpr std::size_t bytes = std::size_t{256} << 20U;
  static constexpr std::size_t count = bytes / sizeof(float);

  Copies(const Device& gpu, bool pinned)
      : stream(gpu.dedicated_stream()),
        host(pinned ? gpu.pinned<float>(count).value() : values),
        raw_pageable(pinned ? 0 : count),
        raw_pinned(pinned ? raw_pinned_floats(count) : nullptr),
        raw_host(pinned ? raw_pinned.get() : raw_pageable.data()) {
    std::ranges::copy(values, host.begin());
    std::ranges::copy(values, raw_host);
  }

  void upload() { host = stream.send(CopyFromHost<float>{std::move(host), tensor}).get().value(); }
  void download() { host = stream.send(CopyToHost<float>{tensor, std::move(host)}).get().value(); }
  void raw_copy(float* to, const float* from) const {
    raw.copy(to, from, bytes);
    raw.synchronize();
  }

  /// Leaves the values on the device alone.
  void move_to_device() {
    upload();
    raw_copy(raw_device.get(), raw_host);
    std::ranges::fill(host, 0.0F);
    std::fill_n(raw_host, count, 0.0F);
  }

  void verify_host() const {
    require_right(std::ranges::equal(values, host), "a copy");
    require_right(std::equal(values.begin(), values.end(), raw_host), "a raw copy");
  }
  void verify_device() {
    std::ranges::fill(host, 0.0F);
    download();
    raw_copy(raw_host, raw_device.get());
    verify_host();
  }

  std::vector<float> values = Noise<float>(1).first(count);
  Stream stream;
  Tensor<float> tensor = stream.zeros<float>({count});
  HostBuffer<float> host;
  RawStream raw;
  std::shared_ptr<float> raw_device = raw_device_floats(count);
  std::vector<float> raw_pageable;
  std::shared_ptr<float> raw_pinned;
  float* raw_host;
};

auto uploads(bool pinned) {
  return [=](const Device& gpu) {
    Copies copies(gpu, pinned);
    Samples samples =
        alternate(pinned ? 3 : 1, timed({}, [&] { copies.upload(); }),
                  timed({}, [&] { copies.raw_copy(copies.raw_device.get(), copies.raw_host); }));
    copies.verify_device();
    return samples;
  };
}

auto downloads(bool pinned) {
  return [=](const Device& gpu) {
    Copies copies(gpu, pinned);
    copies.move_to_device();
    Samples samples =
        alternate(pinned ? 3 : 1, timed({}, [&] { copies.download(); }),
                  timed({}, [&] { copies.raw_copy(copies.raw_host, copies.raw_device.get()); }));
    copies.verify_host();
    return samples;
  };
}

/// Each side makes a vector, and frees the one before.
Samples downloads_to_new_vectors(const Device& gpu) {
  Copies copies(gpu, false);
  copies.move_to_device();
  const auto ours = [&] { copies.host = copies.stream.download(copies.tensor).get().value(); };
  const auto baseline = [&] {
    copies.raw_pageable = copies.raw.read(copies.raw_device.get(), Copies::count);
    copies.raw_host = copies.raw_pageable.data();
  };
  Samples samples = alternate(1, timed({}, ours), timed({}, baseline), 3);
  copies.verify_host();
  return samples;
}

/// A pageable upload beside a kernel that takes as long, over the two one after the other.
Samples upload_beside_kernel(const Device& gpu) {
  Copies copies(gpu, false);
  copies.move_to_device();
  std::ranges::copy(copies.values, copies.host.begin());
  const auto run_for = long_kernel(gpu);
  const std::chrono::microseconds length(static_cast<int>(timed({}, [&] { copies.upload(); })()));
  const auto side = [&](bool overlapped) {
    return timed({}, [&, overlapped] {
      const Future<void> kernel = run_for(length);
      if (!overlapped) {
        kernel.get().value();
      }
      copies.upload();
      kernel.get().value();
    });
  };
  Samples samples = alternate(1, side(true), side(false), 6);
  copies.verify_device();
  return samples;
}

}  // namespace

std::vector<Row> copy_rows() {
  return {{"upload_pinned", uploads(true), 1.03},
          {"download_pinned", downloads(true), 1.03},
          {"upload_pageable", uploads(false), 0.5},
          {"download_pageable", downloads(false), 0.85},
          {"download_new_vector", downloads_to_new_vectors},
          {"upload_beside_kernel", upload_beside_kernel}};
}

}  // namespace cuactor::bench
