#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/attention/cuda/own_kernels.hpp>
#include <cuactor/kernels/attention/cuda/products_plan.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/core/workspace.hpp>
#include <cuactor/kernels/matmul/matmul.hpp>
#include <cuactor/kernels/matmul/product.hpp>

namespace cuactor::detail::attention {
namespace {

/// The size of the fewest equal parts of `total` that hold at most `most` each.
std::int64_t even_part(std::int64_t total, std::int64_t most) {
  return divide_up(total, divide_up(total, std::max<std::int64_t>(most, 1)));
}

/// Whether a pass can start at any row without losing the alignment that its plans rely on.
bool has_aligned_rows(const Operand& tensor) {
  const auto& steps = tensor.strides;
  return static_cast<std::size_t>(steps[0] | steps[1] | steps[2]) * size_of(tensor.dtype) %
             vector_bytes ==
         0;
}

/// To bound the workspace, it takes the scores in passes. All passes have one shape, so that two
/// plans serve them: along each axis, the last pass overlaps the one before it.
class ProductsPlan final : public Plan {
 public:
  Result<void> build(Context& context, const Problem& p) {
    constexpr std::size_t most_bytes = std::size_t{128} << 20U;
    const DType dtype = p.q.dtype;
    const DType score_dtype = dtype == DType::f64 ? dtype : DType::f32;
    // Weights of the scores' dtype overwrite them.
    const std::size_t weight_size = dtype == score_dtype ? 0 : size_of(dtype);
    const std::int64_t pitch = divide_up(p.keys, full_width<Half>) * full_width<Half>;
    const auto room =
        static_cast<std::int64_t>(std::min(most_bytes, context.plan_options().workspace_limit) /
                                  (size_of(score_dtype) + weight_size));
    const std::int64_t queries = room / pitch / p.group;
    if (queries < std::min<std::int64_t>(p.queries, 16)) {
      return failure(ErrorCode::unsupported, "too few queries' scores fit in the workspace");
    }
    Layout layout = Layout::packed({even_part(p.batches, queries / p.queries / p.key_heads),
                                    even_part(p.key_heads, queries / p.queries), p.group,
                                    even_part(p.queries, queries), pitch});
    const auto count = static_cast<std::size_t>(layout.count());
    layout.shape[4] = p.keys;
    scores_ = {layout, nullptr, score_dtype};
    weights_place_ = weight_size == 0 ? 0 : aligned_size(count * size_of(score_dtype));
    own_bytes_ = weights_place_ + aligned_size(count * size_of(dtype));

    const std::array<Arguments, 2> products = products_of(p, {}, nullptr);
    for (std::size_t index = 0; index < plans_.size(); ++index) {
      Result<std::unique_ptr<Plan>> plan = build_matmul_on_cuda(context, products[index]);
      CUACTOR_TRY(plan);
      plans_[index] = std::move(*plan);
    }
    return {};
  }

  [[nodiscard]] std::string route() const override {
    return fmt::format("{} ({}; {})", products_route, plans_[0]->route(), plans_[1]->route());
  }
  [[nodiscard]] std::size_t workspace_bytes() const override {
    return own_bytes_ + std::max(plans_[0]->workspace_bytes(), plans_[1]->workspace_bytes());
  }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    const Problem p(arguments);
    const Dims& part = scores_.shape;
    for (std::int64_t batch = 0; batch < p.batches; batch += part[0]) {
      for (std::int64_t key_head = 0; key_head < p.key_heads; key_head += part[1]) {
        for (std::int64_t query = 0; query < p.queries; query += part[3]) {
          const Query first{std::min(batch, p.batches - part[0]),
                            std::min(key_head, p.key_heads - part[1]) * p.group,
                            std::min(query, p.queries - part[3])};
          CUACTOR_TRY(run_pass(stream, p, first, workspace));
        }
      }
    }
    return {};
  }

 private:
  Result<void> run_pass(DeviceStream& stream, const Problem& p, const Query& first,
                        void* workspace) {
    const std::array<Arguments, 2> products = products_of(p, first, workspace);
    const Dims& part = scores_.shape;
    CUACTOR_TRY(plans_[0]->run(stream, products[0], after(workspace, own_bytes_)));
    const ScoreRows rows{.products = workspace,
                         .weights = after(workspace, weights_place_),
                         .pitch = scores_.strides[3],
                         .first = first,
                         .batches = part[0],
                         .heads = part[1] * part[2],
                         .queries = part[3]};
    CUACTOR_TRY(enqueue_softmax(stream, p, rows));
    CUACTOR_TRY(plans_[1]->run(stream, products[1], after(workspace, own_bytes_)));
    const bool may_have_empty_rows = p.bias.data != nullptr || p.boolean_mask.data != nullptr ||
                                     !p.band_for(p.queries, p.keys).has_no_empty_row();
    return may_have_empty_rows ? enqueue_clearing(stream, p, rows) : Result<void>{};
  }

  /// A pass's q kᵀ and its weights times v. Their axes are [batch, key head, group, rows, columns].
  [[nodiscard]] std::array<Arguments, 2> products_of(const Problem& p, const Query& first,
                                                     void* workspace) const {
    const Dims& part = scores_.shape;
    const auto view = [&](const Operand& tensor, const Query& start, std::int64_t group,
                          std::int64_t rows) {
      const auto& steps = tensor.strides;
      const auto offset =
          static_cast<std::size_t>(tensor.at(start.batch, start.head, start.position));
      return TensorView{{{part[0], part[1], group, rows, tensor.columns()},
                         {steps[0], steps[1] * group, steps[1], steps[2], steps[3]}},
                        after(tensor.data, offset * size_of(tensor.dtype)),
                        tensor.dtype};
    };
    const Query first_key{first.batch, first.head / p.group, 0};
    TensorView k = view(p.k, first_key, 1, p.keys);
    transpose(k);
    const TensorView scores{scores_.layout(), workspace, scores_.dtype};
    const TensorView weights{scores_.layout(),
                             workspace == nullptr ? nullptr : after(workspace, weights_place_),
                             p.q.dtype};
    const TensorView no_bias{{}, nullptr, p.q.dtype, false};
    const std::vector<std::byte> plain = bytes_of(MatmulParameters{});
    return {Arguments{{view(p.q, first, p.group, part[3]), k, scores, no_bias}, plain},
            Arguments{{weights, view(p.v, first_key, 1, p.keys), view(p.y, first, p.group, part[3]),
                       no_bias},
                      plain}};
  }

  /// Of one pass.
  TensorView scores_;
  std::size_t weights_place_ = 0;
  std::size_t own_bytes_ = 0;
  std::array<std::unique_ptr<Plan>, 2> plans_;
};

}  // namespace

Result<std::unique_ptr<Plan>> plan_with_products(Context& context, const Arguments& arguments) {
  const Problem p(arguments);
  if (p.backward) {
    return failure(ErrorCode::unsupported, "it has no backward pass");
  }
  if (is_given(arguments, Slot::query_lengths) || is_given(arguments, Slot::key_lengths)) {
    return failure(ErrorCode::unsupported, "its products would read past the lengths");
  }
  if (p.is_empty()) {
    return failure(ErrorCode::unsupported, "a tensor is empty");
  }
  if (p.band_for(p.queries, p.keys).keys_of({0, p.queries}).size() < p.keys ||
      p.given.before + p.given.after < p.keys / 4) {
    return failure(ErrorCode::unsupported, "it would compute too much that the mask hides");
  }
  if (!std::ranges::all_of(std::array{p.q, p.k, p.v, p.y}, has_aligned_rows)) {
    return failure(ErrorCode::unsupported, "a tensor's rows are not multiples of 16 bytes apart");
  }
  auto plan = std::make_unique<ProductsPlan>();
  CUACTOR_TRY(plan->build(context, p));
  return plan;
}

}  // namespace cuactor::detail::attention
