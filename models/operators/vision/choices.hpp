#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/lowering/toolkit.hpp>

namespace cuactor::detail::ir {

/// What a string attribute stands for. The first of `choices` is the default.
template <class Meaning>
Meaning meaning_of(const Attributes& attributes, std::string_view name,
                   std::initializer_list<std::pair<std::string_view, Meaning>> choices) {
  const std::string text = attributes.text(name, choices.begin()->first);
  for (const auto& [spelling, meaning] : choices) {
    if (spelling == text) {
      return meaning;
    }
  }
  decline("{} is {}, which is not known", name, printable_name(text));
}

}  // namespace cuactor::detail::ir
