#include <cuactor/base/process.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/kernels/cudnn/cuda/frontend.hpp>

namespace cuactor::detail {
namespace {

fe::PointwiseMode_t pointwise_mode(Activation activation) {
  switch (activation) {
    case Activation::identity:
      return fe::PointwiseMode_t::IDENTITY;
    case Activation::relu:
      return fe::PointwiseMode_t::RELU_FWD;
    default:
      return fe::PointwiseMode_t::NOT_SET;
  }
}

template <class Attributes>
Attributes sliding(const Window& window) {
  Attributes attributes;
  attributes.set_pre_padding(figures(window.before))
      .set_post_padding(figures(window.after))
      .set_stride(figures(window.stride))
      .set_dilation(figures(window.dilation));
  return attributes;
}

std::string describe(const char* pass, const Window& window) {
  return fmt::format("{} {} {} {}", pass, window.before, window.stride, window.dilation);
}

}  // namespace

CudnnGraph::CudnnGraph(DType dtype) : frontend_(std::make_unique<Frontend>()), dtype_(dtype) {
  const fe::DataType_t wide = data_type(dtype == DType::f64 ? DType::f64 : DType::f32);
  frontend_->graph.set_io_data_type(data_type(dtype))
      .set_intermediate_data_type(wide)
      .set_compute_data_type(wide);
}

CudnnGraph::~CudnnGraph() {
  // cuDNN's own state may be gone by then.
  if (process_is_exiting()) {
    static_cast<void>(frontend_.release());  // NOLINT(bugprone-unused-return-value)
  }
}

CudnnGraph::Value CudnnGraph::input(const TensorView& tensor) {
  fe::graph::Tensor_attributes attributes;
  frontend_->bind(attributes, tensor);
  return frontend_->keep(frontend_->graph.tensor(attributes));
}

void CudnnGraph::output(Value value, const TensorView& tensor) {
  frontend_->bind(frontend_->at(value)->set_output(true), tensor);
}

CudnnGraph::Value CudnnGraph::convolve(Value x, Value w, const Window& window) {
  return frontend_->keep(
      frontend_->graph.conv_fprop(frontend_->at(x), frontend_->at(w),
                                  sliding<fe::graph::Conv_fprop_attributes>(window)),
      describe("forward", window));
}

CudnnGraph::Value CudnnGraph::data_gradient(Value dy, Value w, const Window& window) {
  return frontend_->keep(
      frontend_->graph.conv_dgrad(frontend_->at(dy), frontend_->at(w),
                                  sliding<fe::graph::Conv_dgrad_attributes>(window)),
      describe("data", window));
}

CudnnGraph::Value CudnnGraph::filter_gradient(Value dy, Value x, const Window& window) {
  return frontend_->keep(
      frontend_->graph.conv_wgrad(frontend_->at(dy), frontend_->at(x),
                                  sliding<fe::graph::Conv_wgrad_attributes>(window)),
      describe("filter", window));
}

CudnnGraph::Value CudnnGraph::add(Value a, Value b) {
  return frontend_->keep(frontend_->graph.pointwise(
      frontend_->at(a), frontend_->at(b),
      fe::graph::Pointwise_attributes().set_mode(fe::PointwiseMode_t::ADD)));
}

CudnnGraph::Value CudnnGraph::activate(Value x, Activation activation) {
  return frontend_->keep(frontend_->graph.pointwise(
      frontend_->at(x), fe::graph::Pointwise_attributes().set_mode(pointwise_mode(activation))));
}

void CudnnGraph::lay_out(Value value, const Layout& layout) {
  frontend_->at(value)->set_dim(figures(layout.shape)).set_stride(figures(layout.strides));
}

}  // namespace cuactor::detail
