#pragma once

// cudnn-frontend 1.23 gives a convolution its alpha and beta as floats. For f64, cuDNN reads them
// as doubles, and so scales the result wrongly. So frontend_library.hpp leads the frontend's calls
// of cudnnBackendSetAttribute through here, where those two are widened.

#include <cstdint>

#include <cudnn.h>

namespace cuactor::detail {

/// While one lives, and if it was asked to, it widens what its thread sets.
class WideScales {
 public:
  explicit WideScales(bool widen) { widens() = widen; }
  ~WideScales() { widens() = false; }
  WideScales(const WideScales&) = delete;
  WideScales& operator=(const WideScales&) = delete;

  static cudnnStatus_t set_attribute(cudnnBackendDescriptor_t descriptor,
                                     cudnnBackendAttributeName_t name,
                                     cudnnBackendAttributeType_t type, std::int64_t count,
                                     const void* values) {
    if (!widens() || type != CUDNN_TYPE_FLOAT || !is_scale(name)) {
      return cudnnBackendSetAttribute(descriptor, name, type, count, values);
    }
    const double wide = *static_cast<const float*>(values);
    return cudnnBackendSetAttribute(descriptor, name, CUDNN_TYPE_DOUBLE, 1, &wide);
  }

 private:
  static bool& widens() {
    thread_local bool flag = false;
    return flag;
  }

  static bool is_scale(cudnnBackendAttributeName_t name) {
    return name == CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA ||
           name == CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA ||
           name == CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA ||
           name == CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA ||
           name == CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA ||
           name == CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA;
  }
};

}  // namespace cuactor::detail
