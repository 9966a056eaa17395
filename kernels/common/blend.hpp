#pragma once

namespace cuactor::detail {

/// An output becomes alpha * result + beta * output. With beta 0, it is not read.
struct Blend {
  double alpha = 1;
  double beta = 0;
};

}  // namespace cuactor::detail
