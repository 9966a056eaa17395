// Attention on the mock: for a few queries at a time, matrix products around a softmax.

#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/kernels/attention/attention.hpp>
#include <cuactor/kernels/attention/problem.hpp>
#include <cuactor/kernels/copy/copy.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/core/routes.hpp>
#include <cuactor/kernels/gemm/gemm.hpp>

namespace cuactor::detail {
namespace attention {
namespace {

/// Some rows of one head, without gaps.
template <class Real>
struct Matrix {
  Matrix(Span some_rows, std::int64_t width)
      : rows(some_rows), columns(width), values(static_cast<std::size_t>(rows.size() * width)) {}
  Matrix(const Operand& from, std::int64_t batch, std::int64_t head, Span some_rows)
      : Matrix(some_rows, from.columns()) {
    // In decoding this copy of the cache is much of the work, so it chooses the dtype only once.
    from.visit<Real>([&](const auto* elements) {
      for_each([&](std::int64_t row, std::int64_t column, Real& value) {
        value = widen(elements[from.at(batch, head, row, column)]);
      });
    });
  }

  [[nodiscard]] Real* operator[](std::int64_t row) {
    return values.data() + ((row - rows.begin) * columns);
  }
  template <class Function>
  void for_each(const Function& function) {
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) {
        function(row, column, (*this)[row][column]);
      }
    }
  }
  void store(const Operand& to, std::int64_t batch, std::int64_t head, double factor = 1) {
    for_each([&](std::int64_t row, std::int64_t column, Real value) {
      to.set(to.at(batch, head, row, column), value * static_cast<Real>(factor));
    });
  }

  /// The products of these rows with some of `other`'s.
  Matrix dots(Matrix& other, Span some) {
    Matrix result(rows, some.size());
    gemm(Gemm<Real>{rows.size(),
                    some.size(),
                    columns,
                    {values.data(), columns},
                    {other[some.begin], columns, true},
                    result.values.data(),
                    some.size()});
    return result;
  }
  /// Adds, to some of these rows, weighted sums of `terms`' rows from `first` on.
  void add_sums(Span some, const Matrix& weights, bool transposed, Matrix& terms,
                std::int64_t first) {
    gemm(Gemm<Real>{some.size(),
                    columns,
                    transposed ? weights.rows.size() : weights.columns,
                    {weights.values.data(), weights.columns, transposed},
                    {terms[first], columns},
                    (*this)[some.begin],
                    columns,
                    true});
  }

  Span rows;
  std::int64_t columns;
  std::vector<Real> values;
};

/// The work on one key head of one batch entry.
template <class Real>
class KeyHead {
 public:
  KeyHead(const Problem& problem, std::int64_t batch, std::int64_t key_head)
      : p_(problem),
        batch_(batch),
        key_head_(key_head),
        band_(problem.band(batch)),
        k_(problem.k, batch, key_head, band_.keys_of({0, band_.queries})),
        v_(problem.v, batch, key_head, k_.rows) {}

  void forward(std::int64_t step) {
    for_each_head([&](std::int64_t head) {
      Matrix<Real> y({0, p_.queries}, p_.y.columns());
      Matrix<Real> log_sums(y.rows, 1);
      std::ranges::fill(log_sums.values, hidden<Real>);
      for_each_piece(step, [&](Span queries, Span keys) {
        Matrix<Real> weights = Matrix<Real>(p_.q, batch_, head, queries).dots(k_, keys);
        for (std::int64_t row = queries.begin; row < queries.end; ++row) {
          *log_sums[row] = softmax({batch_, head, row}, keys, weights[row]);
        }
        y.add_sums(queries, weights, false, v_, keys.begin);
      });
      y.for_each([&](std::int64_t row, std::int64_t /*column*/, Real& value) {
        value = *log_sums[row] == hidden<Real> ? 0 : value;
      });
      y.store(p_.y, batch_, head);
      if (p_.log_sum_exp.data != nullptr) {
        log_sums.store(p_.log_sum_exp, batch_, head);
      }
    });
  }

  /// Adds to `dbias`, if that is set.
  void backward(std::int64_t step, const Operand& dbias) {
    Matrix<Real> dk({0, p_.keys}, k_.columns);
    Matrix<Real> dv({0, p_.keys}, v_.columns);
    for_each_head([&](std::int64_t head) {
      Matrix<Real> dq({0, p_.queries}, k_.columns);
      for_each_piece(step, [&](Span queries, Span keys) {
        Matrix<Real> q(p_.q, batch_, head, queries);
        Matrix<Real> y(p_.y, batch_, head, queries);
        Matrix<Real> dy(p_.dy, batch_, head, queries);
        Matrix<Real> weights = q.dots(k_, keys);
        Matrix<Real> slopes = dy.dots(v_, keys);
        for (std::int64_t row = queries.begin; row < queries.end; ++row) {
          const Real dy_y = std::inner_product(y[row], y[row] + y.columns, dy[row], Real{0});
          differentiate({batch_, head, row}, keys, dy_y, weights[row], slopes[row], dbias);
        }
        dq.add_sums(queries, slopes, false, k_, keys.begin);
        dk.add_sums(keys, slopes, true, q, queries.begin);
        dv.add_sums(keys, weights, true, dy, queries.begin);
      });
      dq.store(p_.dq, batch_, head, p_.given.scale);
    });
    dk.store(p_.dk, batch_, key_head_, p_.given.scale);
    dv.store(p_.dv, batch_, key_head_);
  }

 private:
  template <class Function>
  void for_each_head(const Function& function) const {
    for (std::int64_t member = 0; member < p_.group; ++member) {
      function((key_head_ * p_.group) + member);
    }
  }
  template <class Function>
  void for_each_piece(std::int64_t step, const Function& function) const {
    const Span seeing = band_.queries_of({0, band_.keys});
    for (std::int64_t first = seeing.begin; first < seeing.end; first += step) {
      function(seeing.piece(first, step), band_.keys_of(seeing.piece(first, step)));
    }
  }

  /// Turns a row of products into weights, and gives its log-sum-exp.
  Real softmax(const Query& query, Span keys, Real* row) const {
    Real largest = hidden<Real>;
    for (std::int64_t index = 0; index < keys.size(); ++index) {
      const std::int64_t key = keys.begin + index;
      row[index] = p_.caps_or_masks ? p_.capped_or_masked_score(band_, query, key, row[index])
                                    : p_.score(band_, query, key, row[index]);
      largest = std::max(largest, row[index]);
    }
    double sum = 0;
    for (std::int64_t index = 0; index < keys.size(); ++index) {
      row[index] = std::exp(row[index] - shift_for(largest));
      sum += row[index];
    }
    if (sum == 0) {
      return hidden<Real>;
    }
    for (std::int64_t index = 0; index < keys.size(); ++index) {
      row[index] *= p_.kept<Real>(query, keys.begin + index) / static_cast<Real>(sum);
    }
    return static_cast<Real>(largest + std::log(sum));
  }

  /// Turns a row of q's products with k into weights, and one of dy's with v into slopes.
  void differentiate(const Query& query, Span keys, Real dy_y, Real* weights, Real* slopes,
                     const Operand& dbias) const {
    const Real log_sum =
        p_.log_sum_exp.get<Real>(p_.log_sum_exp.at(batch_, query.head, query.position));
    for (std::int64_t index = 0; index < keys.size(); ++index) {
      const std::int64_t key = keys.begin + index;
      const auto found = p_.gradient(query, key, p_.score(band_, query, key, weights[index]),
                                     log_sum, slopes[index], dy_y);
      weights[index] = found.weight;
      slopes[index] = found.slope;
      if (dbias.data != nullptr) {
        static_cast<double*>(dbias.data)[dbias.at(batch_, query.head, query.position, key)] +=
            found.slope;
      }
    }
  }

  const Problem& p_;
  std::int64_t batch_;
  std::int64_t key_head_;
  Band band_;
  /// Only the rows that some query sees, however large a cache they lie in.
  Matrix<Real> k_;
  Matrix<Real> v_;
};

template <class Real>
void attend(const Arguments& arguments, std::int64_t step) {
  const Problem problem(arguments);
  TensorView sums{{}, nullptr, DType::f64, problem.dbias.data != nullptr};
  std::vector<double> storage;
  if (sums.present) {
    static_cast<Layout&>(sums) = Layout::packed(arguments.tensors[Slot::dbias].shape);
    storage.resize(static_cast<std::size_t>(sums.count()));
    sums.data = storage.data();
  }
  for (std::int64_t batch = 0; batch < problem.batches; ++batch) {
    for (std::int64_t key_head = 0; key_head < problem.key_heads; ++key_head) {
      KeyHead<Real> work(problem, batch, key_head);
      problem.backward ? work.backward(step, Operand::of(sums, 4 - sums.rank()))
                       : work.forward(step);
    }
  }
  if (!storage.empty()) {
    copy_on_host(sums, arguments.tensors[Slot::dbias]);
  }
}

template <std::int64_t step>
void attend_on_host(const Arguments& arguments) {
  arguments.tensors[Slot::q].dtype == DType::f64 ? attend<double>(arguments, step)
                                                 : attend<float>(arguments, step);
}

constexpr std::int64_t block_of_queries = 64;

class HostAttentionPlan final : public Plan {
 public:
  HostAttentionPlan(std::string route, HostFunction function)
      : route_(std::move(route)), function_(function) {}

  [[nodiscard]] std::string route() const override { return route_; }
  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* /*workspace*/) override {
    return enqueue_on_host(stream, function_, arguments);
  }

 private:
  std::string route_;
  HostFunction function_;
};

Result<std::unique_ptr<Plan>> plan_on_host(Context& context, const Arguments& /*arguments*/) {
  const auto route = [](const char* name, HostFunction function) {
    return Route{name, [=]() -> Result<std::unique_ptr<Plan>> {
                   return std::make_unique<HostAttentionPlan>(name, function);
                 }};
  };
  return first_route(context, {route("mock, blocks of queries", attend_on_host<block_of_queries>),
                               route("mock, single queries", attend_on_host<1>)});
}

}  // namespace
}  // namespace attention

const Kernel attention_kernel{.mock = {.build = attention::plan_on_host},
                              .cuda = {.build = CUACTOR_IF_CUDA(plan_attention_on_cuda)},
                              .name = "attention"};
const Kernel attention_with_dropout_kernel{
    .mock = {.launch = launch_on_host<attention::attend_on_host<attention::block_of_queries>>},
    .cuda = {.launch = CUACTOR_IF_CUDA(attend_on_cuda)},
    .name = "attention_with_dropout"};

}  // namespace cuactor::detail
