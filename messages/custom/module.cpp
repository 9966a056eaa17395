// Finds a kernel by its name, and checks a signature against its parameters.

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/device/code/symbol.hpp>
#include <cuactor/messages/custom/loaded_module.hpp>

namespace cuactor {
namespace detail {
namespace {

using Kind = KernelParameter::Kind;

constinit std::atomic<std::uint64_t> bound_kernels{0};

std::string describe(const KernelParameter& parameter) {
  if (parameter.kind == Kind::tensor) {
    return fmt::format("a tensor of {}", to_string(parameter.dtype));
  }
  return fmt::format("{} of {} bytes",
                     parameter.kind == Kind::integer    ? "an integer"
                     : parameter.kind == Kind::floating ? "a floating number"
                                                        : "a struct",
                     parameter.bytes);
}

const char* describe_use(const KernelParameter& parameter) {
  if (parameter.kind != Kind::tensor || parameter.access == Access::update) {
    return "";
  }
  return parameter.access == Access::write ? " to overwrite" : " to read only";
}

std::string describe(const PtxType& type) {
  if (type.letter == 'u' && type.bytes == sizeof(void*)) {
    return "a pointer or an integer of 8 bytes";
  }
  return describe(KernelParameter{type.letter == 'f'   ? Kind::floating
                                  : type.letter == 'b' ? Kind::other
                                                       : Kind::integer,
                                  type.bytes});
}

bool fits(const KernelParameter& parameter, const PtxType& type) {
  if (parameter.bytes != type.bytes) {
    return false;
  }
  return type.letter == 'b' || parameter.kind == Kind::other ||
         (type.letter == 'f') == (parameter.kind == Kind::floating);
}

/// Nothing for a type through which a kernel may well see other elements, such as `char`, `bool`
/// or `float4`.
std::optional<DType> dtype_named(std::string_view type) {
  constexpr std::array<std::pair<std::string_view, DType>, 8> known{{{"float", DType::f32},
                                                                     {"double", DType::f64},
                                                                     {"__half", DType::f16},
                                                                     {"__nv_bfloat16", DType::bf16},
                                                                     {"int", DType::i32},
                                                                     {"unsigned int", DType::u32},
                                                                     {"long", DType::i64},
                                                                     {"long long", DType::i64}}};
  for (const auto& [name, dtype] : known) {
    if (name == type) {
      return dtype;
    }
  }
  return std::nullopt;
}

/// `type` is as `Symbol` spells it.
bool fits(const KernelParameter& parameter, std::string_view type) {
  if (!type.ends_with('*')) {
    // Any other type that holds a pointer's bytes may be a struct around one.
    return parameter.kind != Kind::tensor || !(dtype_named(type) || type.starts_with("unsigned "));
  }
  type.remove_suffix(1);
  constexpr std::string_view suffix = " const";
  const bool is_const = type.ends_with(suffix);
  // A write that is taken for a read would race with other readers.
  if (parameter.access == (is_const ? Access::write : Access::read)) {
    return false;
  }
  type.remove_suffix(is_const ? suffix.size() : 0);
  return parameter.kind == Kind::tensor &&
         dtype_named(type).value_or(parameter.dtype) == parameter.dtype;
}

Result<void> check_signature(const BoundKernel& bound, const KernelDeclaration& kernel) {
  const std::size_t count = kernel.parameters.size();
  if (bound.signature.size() != count) {
    return invalid("{} has {} parameter{}, but the signature has {}", bound.name, count,
                   count == 1 ? "" : "s", bound.signature.size());
  }
  const std::vector<std::string> types = Symbol::demangle(kernel.symbol).parameter_types;
  const bool typed = types.size() == count;
  for (std::size_t index = 0; index < count; ++index) {
    const KernelParameter& parameter = bound.signature[index];
    if (!fits(parameter, kernel.parameters[index]) || (typed && !fits(parameter, types[index]))) {
      return invalid("parameter {} of {} is {}, but the signature has {}{}", index + 1, bound.name,
                     typed ? types[index] : describe(kernel.parameters[index]), describe(parameter),
                     describe_use(parameter));
    }
  }
  return {};
}

std::vector<std::string> names_in(const Code& code) {
  std::vector<std::string> names;
  names.reserve(code.kernels.size());
  for (const KernelDeclaration& kernel : code.kernels) {
    names.push_back(Symbol::demangle(kernel.symbol).name);
  }
  std::ranges::sort(names);
  return names;
}

/// Among overloads, the signature decides.
Result<std::size_t> find_kernel(const Code& code, const BoundKernel& bound) {
  const auto instance = code.instances.find(bound.name);
  const std::string& symbol = instance == code.instances.end() ? bound.name : instance->second;
  std::vector<std::string> fitting;
  std::vector<std::string> misfits;
  std::size_t found = 0;
  for (std::size_t index = 0; index < code.kernels.size(); ++index) {
    const KernelDeclaration& kernel = code.kernels[index];
    if (kernel.symbol != symbol && !Symbol::demangle(kernel.symbol).is_named(symbol)) {
      continue;
    }
    if (const Result<void> checked = check_signature(bound, kernel)) {
      fitting.push_back(kernel.symbol);
      found = index;
    } else {
      misfits.push_back(checked.error().message);
    }
  }
  if (fitting.size() == 1) {
    return found;
  }
  if (!fitting.empty()) {
    return invalid("the signature fits {} overloads of {}; name one by its symbol: {}",
                   fitting.size(), bound.name, fmt::join(fitting, ", "));
  }
  if (!misfits.empty()) {
    return invalid("{}", fmt::join(misfits, "; "));
  }
  return failure(ErrorCode::unknown_kernel, "{} has no kernel {}; it has: {}{}", code.name,
                 bound.name,
                 code.kernels.empty() ? "none" : fmt::to_string(fmt::join(names_in(code), ", ")),
                 bound.name.ends_with('>') ? " (a template must be instantiated)" : "");
}

}  // namespace

std::shared_ptr<const BoundKernel> with_twin(const BoundKernel& kernel, Twin twin) {
  auto copy = std::make_shared<BoundKernel>(kernel);
  copy->twin = std::make_shared<const Twin>(std::move(twin));
  copy->identity = ++bound_kernels;
  return copy;
}

}  // namespace detail

Result<std::shared_ptr<const detail::BoundKernel>> Module::bind(
    std::string_view name, std::vector<detail::KernelParameter> signature) const {
  detail::BoundKernel bound{.module = loaded_,
                            .name = std::string(name),
                            .signature = std::move(signature),
                            .identity = ++detail::bound_kernels};
  if (detail::has_compiler) {
    const Result<std::size_t> index = detail::find_kernel(loaded_->code, bound);
    if (!index) {
      return detail::within("Module::kernel", index.error());
    }
    bound.index = *index;
    bound.declaration = loaded_->code.kernels[*index];
  }
  for (std::size_t index = 0; index < bound.signature.size(); ++index) {
    bound.argument_names.push_back(fmt::format("argument {}", index + 1));
  }
  return std::make_shared<const detail::BoundKernel>(std::move(bound));
}

std::vector<std::string> Module::kernel_names() const {
  return detail::names_in(loaded_->code);
}

std::string Module::architecture() const {
  return loaded_->code.architecture;
}

std::string Module::log() const {
  return loaded_->code.log;
}

}  // namespace cuactor
