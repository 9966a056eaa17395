#include <algorithm>
#include <chrono>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/models/batching/row_proofs.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/rows/independence.hpp>

namespace cuactor::detail::ir {
namespace {

std::optional<std::string> why_program_has_no_batches(const Program& program) {
  const BatchingOptions& options = program.options().batching;
  if (options.max_batch == 1) {
    return "max_batch is 1";
  }
  if (!options.assume_independent_rows) {
    return why_file_has_no_rows(program.file());
  }
  for (const TensorInfo& input : program.file().inputs) {
    if (input.axes && (input.axes->empty() || input.axes->front().size)) {
      return fmt::format("the input {} has no first axis that varies",
                         printable_name(to_string(input)));
    }
  }
  return program.file().inputs.empty() ? std::optional<std::string>("it has no inputs")
                                       : std::nullopt;
}

}  // namespace

std::string kind_of(const Shapes& shapes) {
  std::string kind;
  for (Dims shape : shapes) {
    shape[0] = std::ssize(shape);
    kind.append(reinterpret_cast<const char*>(shape.begin()), shape.size() * sizeof(std::int64_t));
  }
  return kind;
}

Shapes with_rows(Shapes shapes, std::size_t rows) {
  for (Dims& shape : shapes) {
    shape[0] = static_cast<std::int64_t>(rows);
  }
  return shapes;
}

RowProofs::RowProofs(const Program& program)
    : program_(&program), why_never_(why_program_has_no_batches(program)) {}

std::optional<std::string> RowProofs::why_not_batched() const {
  if (why_never_) {
    return why_never_;
  }
  const std::scoped_lock lock(mutex_);
  return reason_;
}

RowProofs::Known& RowProofs::known_of(const std::string& kind) {
  if (kinds_.find(kind) == nullptr) {
    kinds_.insert(kind, {});
  }
  return *kinds_.peek(kind);
}

std::size_t RowProofs::most_rows(const std::string& kind) {
  const std::scoped_lock lock(mutex_);
  Known* known = kinds_.find(kind);
  if (known == nullptr) {
    return SIZE_MAX;
  }
  if (known->most_rows != SIZE_MAX && Clock::now() >= known->limited_until) {
    known->most_rows = SIZE_MAX;
  }
  return known->is_refused ? 0 : known->most_rows;
}

bool RowProofs::has_proved(const std::string& kind, const std::set<std::size_t>& sizes) {
  const std::scoped_lock lock(mutex_);
  const Known& known = known_of(kind);
  return !known.is_refused && (program_->options().batching.assume_independent_rows ||
                               std::ranges::includes(known.proved, sizes));
}

bool RowProofs::prove(const Shapes& shapes, const std::set<std::size_t>& sizes) {
  using Reason = std::optional<std::string>;
  const std::string kind = kind_of(shapes);
  for (const std::size_t size : sizes) {
    if (most_rows(kind) == 0) {
      return false;
    }
    if (has_proved(kind, {size})) {
      continue;
    }
    const Result<Reason> reason = guarded([&]() -> Result<Reason> {
      return why_rows_may_mix(program_->stream(), program_->file(), program_->initializers(),
                              with_rows(shapes, size));
    });
    // Shapes that a node refuses say nothing about the model. Each run then gets its own error.
    if (!reason || *reason) {
      refuse(kind, reason ? *reason : std::nullopt);
      return false;
    }
    const std::scoped_lock lock(mutex_);
    Known& known = known_of(kind);
    known.proved.insert(size);
    if (!known.is_refused) {
      reason_.reset();
    }
  }
  return true;
}

void RowProofs::refuse(const std::string& kind, std::optional<std::string> reason) {
  const std::scoped_lock lock(mutex_);
  known_of(kind).is_refused = true;
  if (reason) {
    reason_ = std::move(reason);
  }
}

void RowProofs::note_too_large(const std::string& kind, std::size_t size) {
  const std::scoped_lock lock(mutex_);
  Known& known = known_of(kind);
  known.most_rows = std::min(known.most_rows, std::max<std::size_t>(size / 2, 1));
  known.limited_until = Clock::now() + std::chrono::minutes(1);
}

}  // namespace cuactor::detail::ir
