#include <cuactor/kernels/activation/activation.hpp>
#include <cuactor/kernels/attention/attention.hpp>
#include <cuactor/kernels/catalogue.hpp>
#include <cuactor/kernels/convolution/convolution.hpp>
#include <cuactor/kernels/copy/copy.hpp>
#include <cuactor/kernels/dropout/dropout.hpp>
#include <cuactor/kernels/elementwise/elementwise.hpp>
#include <cuactor/kernels/fill/fill.hpp>
#include <cuactor/kernels/fusion/fusion.hpp>
#include <cuactor/kernels/lrn/lrn.hpp>
#include <cuactor/kernels/matmul/matmul.hpp>
#include <cuactor/kernels/norm/norm.hpp>
#include <cuactor/kernels/pooling/pooling.hpp>
#include <cuactor/kernels/rnn/rnn.hpp>
#include <cuactor/kernels/softmax/softmax.hpp>

namespace cuactor::detail {

std::vector<const Kernel*> built_in_kernels() {
  return {&activation_forward_kernel,
          &activation_backward_kernel,
          &attention_kernel,
          &attention_with_dropout_kernel,
          &conv_forward_kernel,
          &conv_backward_data_kernel,
          &conv_backward_filter_kernel,
          &copy_kernel,
          &dropout_kernel,
          &arithmetic_kernel,
          &reduce_sum_kernel,
          &fill_kernel,
          &fusion_kernel,
          &lrn_forward_kernel,
          &lrn_backward_kernel,
          &matmul_kernel,
          &norm_kernel,
          &pool_forward_kernel,
          &pool_backward_kernel,
          &rnn_forward_kernel,
          &rnn_backward_kernel,
          &softmax_forward_kernel,
          &softmax_backward_kernel};
}

}  // namespace cuactor::detail
