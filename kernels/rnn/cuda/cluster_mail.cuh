#pragma once

// A cluster's barrier waits for all earlier stores, and takes longer than a small layer's step. So
// blocks send each other asynchronous stores instead, and a *memory barrier* (PTX's mbarrier) in
// the receiver's shared memory counts the bytes as they arrive. It needs compute capability 9.0,
// as clusters do.

#include <cstdint>

namespace cuactor::detail::rnn {

#if __CUDA_ARCH__ >= 900
#define CUACTOR_HOPPER_ASM(...) asm volatile(__VA_ARGS__)
#else
#define CUACTOR_HOPPER_ASM(...)
#endif

__device__ inline unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// One memory barrier, which lies at the same place in every block of the cluster.
class Mailbox {
 public:
  __device__ explicit Mailbox(const void* barrier) : barrier_(shared_address(barrier)) {}

  /// One thread calls it, and the cluster must then meet before the first `send`.
  __device__ void open() const {
    CUACTOR_HOPPER_ASM("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier_) : "memory");
    CUACTOR_HOPPER_ASM("fence.mbarrier_init.release.cluster;" :: : "memory");
  }

  /// One thread calls it for each delivery. The bytes may have arrived already.
  __device__ void expect([[maybe_unused]] unsigned bytes) const {
    CUACTOR_HOPPER_ASM("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier_),
                       "r"(bytes) : "memory");
  }

  /// Copies a vector in shared memory to the same place in another block.
  __device__ void send(const void* vector, unsigned block) const {
    [[maybe_unused]] const uint4 bits = *static_cast<const uint4*>(vector);
    [[maybe_unused]] const unsigned to = in_block(shared_address(vector), block);
    [[maybe_unused]] const unsigned barrier = in_block(barrier_, block);
    CUACTOR_HOPPER_ASM(
        "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], "
        "{%1, %2, %3, %4}, [%5];" ::"r"(to),
        "r"(bits.x), "r"(bits.y), "r"(bits.z), "r"(bits.w), "r"(barrier) : "memory");
  }

  /// Waits for the delivery with this number, counted from 0. The blocks of a cluster run together,
  /// so only a fault can keep it away. The kernel then fails, rather than hold the GPU for good.
  __device__ void await(unsigned delivery) const {
    // Attempts are counted too, since the clock runs on while a kernel is preempted.
    constexpr unsigned attempts_between_looks = 1024;
    constexpr std::uint64_t timeout_nanoseconds = 10'000'000'000;
    std::uint64_t deadline = 0;
    for (unsigned attempt = 1; !has_arrived(delivery); ++attempt) {
      if (attempt == attempts_between_looks) {
        deadline = nanoseconds() + timeout_nanoseconds;
      } else if (attempt % attempts_between_looks == 0 && nanoseconds() > deadline) {
        __trap();
      }
    }
  }

 private:
  [[nodiscard]] __device__ bool has_arrived([[maybe_unused]] unsigned delivery) const {
    unsigned arrived = 1;
    CUACTOR_HOPPER_ASM(
        "{\n.reg .pred done;\n"
        "mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [%1], %2;\n"
        "selp.u32 %0, 1, 0, done;\n}" : "=r"(arrived) : "r"(barrier_),
        "r"(delivery % 2) : "memory");
    return arrived != 0;
  }

  __device__ static unsigned in_block(unsigned address, [[maybe_unused]] unsigned block) {
    CUACTOR_HOPPER_ASM("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(block));
    return address;
  }

  __device__ static std::uint64_t nanoseconds() {
    std::uint64_t now = 0;
    CUACTOR_HOPPER_ASM("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
  }

  [[maybe_unused]] unsigned barrier_;
};

#undef CUACTOR_HOPPER_ASM

}  // namespace cuactor::detail::rnn
