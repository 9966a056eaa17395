#pragma once

// cuDNN's graph API, without the frontend's headers, which take half a minute to compile.

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <cuactor/device/cuda/cuda_stream.hpp>
#include <cuactor/kernels/activation/parameters.hpp>
#include <cuactor/kernels/common/window.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// Which engines a graph may use, beside what `PlanOptions` says.
struct EngineChoice {
  /// Also tries the slow engines that cuDNN keeps for when it recommends none.
  bool last_resorts = false;
  /// Whether the graph can run on zeros, as timing it needs.
  bool takes_zeros = true;
  /// Engines to pass over, each by a part of its name.
  std::vector<std::string> barred{};
};

/// A graph of cuDNN operations: first described, then built, then run by one thread at a time.
class CudnnGraph {
 public:
  /// A tensor in the graph.
  enum class Value : std::size_t {};

  /// Computes, and holds intermediate values, in the accumulator of `dtype`.
  explicit CudnnGraph(DType dtype);
  ~CudnnGraph();
  CudnnGraph(const CudnnGraph&) = delete;
  CudnnGraph& operator=(const CudnnGraph&) = delete;

  /// Takes the tensor's dtype, layout and alignment. cuDNN tells channels first from channels last
  /// by the strides, those along axes of size one too.
  Value input(const TensorView& tensor);
  void output(Value value, const TensorView& tensor);

  /// The groups follow from the shapes.
  Value convolve(Value x, Value w, const Window& window);
  /// A convolution's gradients. Their shapes do not follow from the inputs', so each must be given
  /// one by `output` or `lay_out`.
  Value data_gradient(Value dy, Value w, const Window& window);
  Value filter_gradient(Value dy, Value x, const Window& window);
  /// `b` is broadcast along its axes of size one.
  Value add(Value a, Value b);
  /// Identity and ReLU only.
  Value activate(Value x, Activation activation);
  /// Gives an intermediate value the layout that cuDNN's patterns compare with the other tensors'.
  /// A convolution's result is otherwise channels last, and a pointwise one follows its input.
  void lay_out(Value value, const Layout& layout);

  /// For the files beside this one that add other operations. See frontend.hpp.
  struct Frontend;
  Frontend& frontend() { return *frontend_; }

  /// Builds the first engine that will build, in the order that cuDNN recommends, or the fastest of
  /// the first few. None that loses precision is used. Gives `unsupported` if there is none.
  Result<void> build(Context& context, const EngineChoice& choice = {});

  [[nodiscard]] const std::string& engine() const { return engine_; }
  /// For `Plan::passed_over`. Empty unless the engines were timed.
  [[nodiscard]] const std::vector<std::string>& timing_notes() const { return timing_notes_; }
  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_bytes_; }
  /// `addresses` has one entry for each call of `input` or `output`, in their order.
  Result<void> run(CudaStream& stream, std::span<void*> addresses, void* workspace);

 private:
  /// Builds the first few engines, and leaves the fastest as the one to run.
  Result<void> build_fastest(Context& context);

  std::unique_ptr<Frontend> frontend_;
  DType dtype_;
  std::string engine_;
  std::vector<std::string> timing_notes_;
  std::size_t workspace_bytes_ = 0;
};

}  // namespace cuactor::detail
