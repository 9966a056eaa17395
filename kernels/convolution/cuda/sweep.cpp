// Times routes over the shapes in the file that CONV_SWEEP_FILE names. For tuning only.

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <thread>

#include <cuactor/base/knob.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/kernels/common/cuda/timing.hpp>
#include <cuactor/kernels/convolution/cuda/shortcuts.hpp>

namespace cuactor::detail {
namespace {

struct SweptShape {
  std::string name;
  int direction = 0;
  Arguments arguments;
};

SweptShape parse_swept(std::istream& in) {
  SweptShape shape;
  int type = 0, last = 0, rank = 0, bias = 0, residual = 0, activation = 0;
  std::int64_t n = 0, c = 0, k = 0, groups = 0;
  in >> shape.name >> shape.direction >> type >> last >> bias >> residual >> activation >> n >> c >>
      k >> groups >> rank;
  const DType dtype = std::array{DType::f16, DType::bf16, DType::f32, DType::f64}.at(type);
  ConvParameters given{.groups = groups};
  given.activation =
      std::array{Activation::identity, Activation::relu, Activation::hard_swish, Activation::swish}
          .at(activation);
  Dims x{n, c}, w{k, c / groups}, y{n, k};
  for (int axis = 0; axis < rank; ++axis) {
    std::int64_t size = 0, taps = 0, stride = 0, pad = 0, dilation = 0;
    in >> size >> taps >> stride >> pad >> dilation;
    x.push_back(size);
    w.push_back(taps);
    y.push_back(((size + (2 * pad) - ((taps - 1) * dilation) - 1) / stride) + 1);
    given.window.size.push_back(taps);
    given.window.before.push_back(pad);
    given.window.after.push_back(pad);
    given.window.stride.push_back(stride);
    given.window.dilation.push_back(dilation);
  }
  const auto view = [&](const Dims& dims, bool is_last, bool present = true) {
    return TensorView{Layout::packed(dims, is_last ? Format::channels_last : Format::row_major),
                      nullptr, dtype, present};
  };
  shape.arguments = {{view(x, last == 1), view(w, last > 0), view(y, last > 0),
                      view({k}, false, bias == 1), view(y, last > 0, residual == 1)},
                     bytes_of(given)};
  return shape;
}

void sweep_variant(Context& context, const std::vector<SweptShape>& shapes,
                   const std::string& variant) {
  std::vector<std::unique_ptr<Plan>> plans(shapes.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < shapes.size(); index = next++) {
      const auto build =
          std::array{build_conv_on_cuda, build_data_gradient_on_cuda, build_filter_gradient_on_cuda}
              .at(shapes[index].direction);
      if (auto plan = build(context, shapes[index].arguments)) {
        plans[index] = std::move(*plan);
      }
    }
  };
  {
    std::vector<std::jthread> threads;
    for (long count = knob("SWEEP_THREADS", 0); count > 0; --count) {
      threads.emplace_back([&] {
        if (context.bind_thread()) {
          work();
        }
      });
    }
    work();
  }
  for (std::size_t index = 0; index < shapes.size(); ++index) {
    Plan* plan = plans[index].get();
    if (plan == nullptr) {
      continue;
    }
    const Arguments& arguments = shapes[index].arguments;
    const Result<float> time =
        time_on_scratch(context, arguments.tensors, plan->workspace_bytes(),
                        [&](CudaStream& stream, auto& tensors, void* workspace) {
                          return plan->run(stream, {tensors, arguments.parameter_bytes}, workspace);
                        });
    const std::string line =
        fmt::format("@ {}|{}|{:.1f}|{}|{}|{}\n", shapes[index].name, variant, time ? *time : -1,
                    time ? plan->route() : time.error().message, plan->workspace_bytes(),
                    plan->passed_over.empty() ? "" : plan->passed_over[0].substr(0, 30));
    static_cast<void>(std::fputs(line.c_str(), stderr));
  }
}

}  // namespace

void sweep_convolutions(Context& context) {
  static std::atomic<bool> started = false;
  const char* path = std::getenv("CONV_SWEEP_FILE");
  if (path == nullptr || started.exchange(true)) {
    return;
  }
  const auto start = std::chrono::steady_clock::now();
  std::ifstream file(path);
  std::vector<SweptShape> shapes;
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    std::string word;
    words >> word;
    if (word == "clear") {
      shapes.clear();
    } else if (word == "shape") {
      shapes.push_back(parse_swept(words));
    } else {
      std::vector<std::string> names;
      for (std::string value; words >> word >> value; names.push_back(word)) {
        setenv(word.c_str(), value.c_str(), 1);
      }
      sweep_variant(context, shapes, line.substr(3));
      for (const std::string& name : names) {
        unsetenv(name.c_str());
      }
      const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
      static_cast<void>(std::fputs(fmt::format("# {:.2f}\n", spent.count()).c_str(), stderr));
    }
  }
}

}  // namespace cuactor::detail
