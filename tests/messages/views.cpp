#include <algorithm>
#include <cstdint>
#include <numeric>
#include <random>
#include <set>
#include <vector>

#include <cuactor/messages/tensor/element_set.hpp>
#include <cuactor/messages/tensor/overlap.hpp>
#include <cuactor/messages/tensor/shapes.hpp>

#include "support/fixture.hpp"

namespace cuactor::test::views_tests {
namespace {

using detail::Layout;
using Indices = std::vector<std::int64_t>;

/// The buffer index of each element, in row-major order.
Indices elements_of(const Layout& layout) {
  Indices indices{layout.offset};
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    Indices next;
    for (const std::int64_t base : indices) {
      for (std::int64_t step = 0; step < layout.shape[axis]; ++step) {
        next.push_back(base + (step * layout.strides[axis]));
      }
    }
    indices = next;
  }
  return indices;
}

std::int64_t below(std::mt19937& random, std::int64_t limit) {
  return static_cast<std::int64_t>(random()) % limit;
}

Layout random_layout(std::mt19937& random, std::int64_t largest_stride) {
  Layout layout{.offset = below(random, 2 * largest_stride)};
  for (std::int64_t rank = below(random, 4); rank > 0; --rank) {
    layout.shape.push_back(below(random, 6));
    layout.strides.push_back(below(random, 3) == 0 ? 1 : below(random, largest_stride));
  }
  return layout;
}

TEST_CASE_METHOD(TestDevice, "Slices, permutations and reshapes share their buffer", "[device]") {
  std::vector<std::int32_t> values(24);
  std::iota(values.begin(), values.end(), 0);
  const auto x = gpu.upload({2, 3, 4}, values);
  const auto view = x.slice(-1, 1, 4, 2).permute({2, 0, 1}).reshape({2, -1});
  CHECK(view.shape() == Dims{2, 6});
  CHECK(view.strides() == Dims{2, 4});
  CHECK(view.offset() == 1);
  CHECK_FALSE(view.is_contiguous());
  CHECK(view.buffer().size() == 24);
  CHECK(read(gpu, view) == std::vector{1, 5, 9, 13, 17, 21, 3, 7, 11, 15, 19, 23});
  CHECK(read(gpu, x.buffer().view({2, 2}, {0, 3}, 20)) == std::vector{20, 23, 20, 23});
  gpu.send(Fill<std::int32_t>{view.slice(0, 1, 2), -1});
  CHECK(read(gpu, x.reshape({24}).slice(0, 0, 5)) == std::vector{0, 1, 2, -1, 4});
  CHECK(read(gpu, gpu.upload<std::int32_t>({}, {7})) == std::vector{7});
}

TEST_CASE_METHOD(TestDevice, "A channels-last tensor is written channels first", "[device]") {
  const auto x = gpu.upload<std::int32_t>({1, 2, 1, 3}, {0, 1, 2, 3, 4, 5}, Format::channels_last);
  CHECK(x.is_contiguous(Format::channels_last));
  CHECK(x.strides() == Dims{6, 1, 6, 2});
  CHECK(read(gpu, x) == std::vector{0, 1, 2, 3, 4, 5});
  CHECK(read(gpu, x.buffer().view({6})) == std::vector{0, 3, 1, 4, 2, 5});
}

TEST_CASE_METHOD(TestDevice, "A view that cannot be made says why") {
  const auto x = gpu.zeros<float>({2, 3});
  const auto says = [](const Tensor<float>& view, std::string_view text) {
    check_error(view.ready().get(), ErrorCode::invalid_argument, text);
  };
  says(x.slice(2, 0, 1), "Tensor::slice: shape [2, 3] has no axis 2");
  says(x.slice(1, 2, 4), "[2, 4) is not within axis 1 of shape [2, 3]");
  says(x.slice(1, 2, 1), "[2, 1)");
  says(x.slice(1, 0, 3, 0), "step is 0");
  says(x.reshape({4, -1}), "Tensor::reshape: shape [4, -1] does not hold the 6 elements of [2, 3]");
  says(x.reshape({-1, -1}), "other than one -1");
  says(x.slice(0, 0, 0).reshape({0, -1}), "any size");
  says(x.permute({1, 0}).reshape({6}), "without a Copy");
  says(x.permute({0, 0}), "Tensor::permute: order [0, 0]");
  says(x.permute({0, 1, 2}), "order [0, 1, 2]");
  says(x.buffer().view({2}, {-1}, 1), "must not be negative");
  says(x.buffer().view({3}, {INT64_MAX}, 0), "reaches past");
  says(x.buffer().view({2}, {1, 1}, 0), "differ in length");
  says(x.slice(5, 0, 1).reshape({6}).buffer().view({1}), "has no axis 5");
  says(Tensor<float>().slice(0, 0, 0), "not set");
  CHECK(x.slice(1, 1, 3, INT64_MAX).shape() == Dims{2, 1});
  CHECK_THROWS_AS((Dims{1, 1, 1, 1, 1, 1, 1, 1, 1}), Exception);
}

TEST_CASE("A reshape keeps the order of elements, and is refused only where no strides could") {
  std::mt19937 random(1);
  int made = 0;
  int wrong = 0;
  for (int round = 0; round < 5000; ++round) {
    const Layout old = random_layout(random, 13);
    const Indices elements = elements_of(old);
    if (elements.empty()) {
      continue;
    }
    Layout guess{.offset = old.offset};
    for (std::int64_t rest = old.count(); guess.rank() < 4;) {
      const std::int64_t size = guess.rank() == 3 ? rest : std::gcd(rest, 1 + below(random, 12));
      rest /= size;
      guess.shape.push_back(size);
      guess.strides.push_back(size > 1 ? elements[static_cast<std::size_t>(rest)] - old.offset : 0);
    }
    const Result<Layout> result = detail::reshaped(old, guess.shape, DType::f32);
    made += result ? 1 : 0;
    wrong += (result ? elements_of(*result) != elements : elements_of(guess) == elements) ? 1 : 0;
  }
  CHECK(wrong == 0);
  CHECK(made > 1000);
}

TEST_CASE("Overlap is found exactly, and repeated elements always") {
  std::mt19937 random(2);
  int overlapping = 0;
  int wrong = 0;
  for (int round = 0; round < 20000; ++round) {
    const Layout first = random_layout(random, 20);
    const Layout second = random_layout(random, 20);
    const Indices list = elements_of(first);
    const std::set<std::int64_t> set(list.begin(), list.end());
    const bool overlaps =
        std::ranges::any_of(elements_of(second), [&](auto index) { return set.contains(index); });
    overlapping += overlaps ? 1 : 0;
    wrong += detail::may_overlap(first, second) != overlaps ? 1 : 0;
    wrong += set.size() < list.size() && !detail::may_repeat_elements(first) ? 1 : 0;
  }
  CHECK(wrong == 0);
  CHECK(overlapping > 1000);
}

TEST_CASE("An element set agrees with a plain one, across pages") {
  std::mt19937 random(3);
  const auto region = [&] {
    const std::int64_t rows = 1 + below(random, 3);
    const std::int64_t length = below(random, 4) == 0 ? below(random, 70000) : below(random, 5);
    const std::int64_t step = 1 + (below(random, 4) / 3);
    return Layout{.shape = {rows, length},
                  .strides = {(length * step) + below(random, 20000), step},
                  .offset = below(random, 2) * below(random, 70000)};
  };
  int wrong = 0;
  for (int round = 0; round < 60; ++round) {
    std::vector<bool> plain(560000);
    const auto assign = [&](const Layout& layout, bool value) {
      for (const std::int64_t index : elements_of(layout)) {
        plain[static_cast<std::size_t>(index)] = value;
      }
    };
    const Layout first = region();
    detail::ElementSet set(first);
    assign(first, true);
    for (int step = 0; step < 6; ++step) {
      const Layout probe = region();
      const bool hit = std::ranges::any_of(
          elements_of(probe), [&](auto index) { return plain[static_cast<std::size_t>(index)]; });
      wrong += set.intersects(probe) != hit ? 1 : 0;
      set.erase(probe);
      assign(probe, false);
      wrong += set.intersects(probe) ? 1 : 0;
    }
    wrong += set.empty() != (std::find(plain.begin(), plain.end(), true) == plain.end()) ? 1 : 0;
    set.erase(first);
    wrong += set.empty() ? 0 : 1;
  }
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace cuactor::test::views_tests
