// A chain of 32 dependent tiny kernels, sent again and again on changing buffers.

#include <algorithm>
#include <functional>

#include <cuactor/messages/ops/elementwise.hpp>

#include "models.hpp"
#include "raw.hpp"
#include "row.hpp"
#include "timing.hpp"

namespace cuactor::bench {
namespace {

constexpr int chain_length = 32;
constexpr int chains_per_turn = 625;
/// A prime, so that a chain meets the same buffers again only after as many chains.
constexpr std::size_t ring_size = 1021;

/// Each kernel reads the last one's buffer and writes the next of a ring. A chain is 31 additions
/// and a multiplication, and goes on from the one before, so the last value depends on all.
template <class AddTo, class MultiplyInto>
void run_chain(std::size_t& position, const AddTo& add, const MultiplyInto& multiply) {
  for (int link = 1; link <= chain_length; ++link) {
    const std::size_t from = position;
    position = (position + 1) % ring_size;
    if (link < chain_length) {
      add(from, position);
    } else {
      multiply(from, position);
    }
  }
}

template <class AddRequest, class MultiplyRequest>
Samples chains(const Device& gpu, const AddRequest& add, const MultiplyRequest& multiply) {
  const std::vector<float> terms = random_floats(tiny, 1, 1);
  std::vector<float> factors = random_floats(tiny, 1e-4F, 2);
  std::ranges::transform(factors, factors.begin(), [](float value) { return 1 + value; });

  const Tensor<float> term = gpu.upload<float>({tiny}, terms);
  const Tensor<float> factor = gpu.upload<float>({tiny}, factors);
  std::vector<Tensor<float>> ring(ring_size);
  std::ranges::generate(ring, [&] { return gpu.zeros<float>({tiny}); });
  std::size_t ours = 0;
  const auto send_chain = [&] {
    run_chain(
        ours, [&](auto from, auto to) { gpu.send(add(ring[from], term, ring[to])); },
        [&](auto from, auto to) { gpu.send(multiply(ring[from], factor, ring[to])); });
  };

  const RawStream raw;
  const std::shared_ptr<float> memory = raw_device_floats((ring_size + 2) * tiny);
  const auto at = [&](std::size_t index) { return memory.get() + (index * tiny); };
  raw.fill(at(0), 0);
  raw.copy(at(ring_size), terms.data(), tiny * sizeof(float));
  raw.copy(at(ring_size + 1), factors.data(), tiny * sizeof(float));
  std::size_t theirs = 0;
  const auto launch_chain = [&] {
    run_chain(
        theirs, [&](auto from, auto to) { raw.add(at(from), at(ring_size), at(to)); },
        [&](auto from, auto to) { raw.multiply(at(from), at(ring_size + 1), at(to)); });
  };

  const auto per_kernel = [](const auto& per_chain) {
    return [=] { return per_chain() / chain_length; };
  };
  Samples samples =
      alternate(1, per_kernel(pipelined(chains_per_turn, send_chain, synchronizing(gpu))),
                per_kernel(pipelined(chains_per_turn, launch_chain, [&] { raw.synchronize(); })));

  std::vector<float> expected(tiny);
  const auto apply = [&](const std::vector<float>& operand, auto operation) {
    return [&, operation](auto /*from*/, auto /*to*/) {
      std::ranges::transform(expected, operand, expected.begin(), operation);
    };
  };
  std::size_t position = 0;
  for (int chain = 0; chain < turns * chains_per_turn; ++chain) {
    run_chain(position, apply(terms, std::plus()), apply(factors, std::multiplies()));
  }
  require_right(gpu.download(ring[ours]).get().value() == expected, "the chain");
  require_right(raw.read(at(theirs), tiny) == expected, "the raw chain");
  return samples;
}

Samples built_in_chains(const Device& gpu) {
  return chains(
      gpu, [](const auto&... tensors) { return Add<float>{tensors...}; },
      [](const auto&... tensors) { return Multiply<float>{tensors...}; });
}

Samples user_chains(const Device& gpu) {
  const Module module = gpu.compile({.source = raw_kernel_source()}).get().value();
  const auto call = [&](const char* name) {
    return [kernel = module.kernel<In<float>, In<float>, Out<float>>(name).value()](
               const auto&... tensors) { return kernel(LaunchConfig::linear(tiny), tensors...); };
  };
  return chains(gpu, call("add_block"), call("multiply_block"));
}

}  // namespace

std::vector<Row> chain_rows() {
  return {{"recurring_requests", built_in_chains, 0.5},
          {"recurring_user_kernels", user_chains, 0.5}};
}

}  // namespace cuactor::bench
