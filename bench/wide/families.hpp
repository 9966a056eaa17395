#pragma once

#include <map>
#include <string>

namespace cuactor::bench::wide {

class Workload;

/// The function that sets up a row, by the name of its family. PyTorch's are in Python.
using Families = std::map<std::string, void (*)(Workload&)>;

/// Convolutions and matrix products.
Families product_families();
/// Attention, recurrent networks, and the other layers of language models.
Families sequence_families();
/// Norms, softmax, reductions and scans.
Families reduction_families();
/// Whatever computes each element by itself.
Families elementwise_families();
/// Whatever moves elements, or resamples them.
Families movement_families();

}  // namespace cuactor::bench::wide
