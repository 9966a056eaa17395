#pragma once

// How the data of a custom request crosses to a worker process. docs/isolation.md has the rules.

#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include <cuactor/messages/tensor/tensor.hpp>

namespace cuactor::detail {

/// Packs members into bytes, or fills them from bytes. Throws `Exception` if those run out.
class Packer {
 public:
  Packer() = default;
  explicit Packer(std::span<const std::byte> packed) : unpacks_(true), unread_(packed) {}

  void plain(void* value, std::size_t bytes);
  /// An unpacked tensor has its layout and the identity of its buffer, but no memory.
  void tensor(TensorRef& tensor);
  std::vector<std::byte>& packed() { return packed_; }

 private:
  bool unpacks_ = false;
  std::span<const std::byte> unread_;
  std::vector<std::byte> packed_;
  std::vector<std::shared_ptr<Storage>> buffers_;
};

/// For a type that can cross: `form` names it, and `carry` takes a value through a `Packer`.
template <class T>
struct Member {};

template <class T>
concept Crosses = requires { Member<T>::form(); };

template <class T>
concept PlainMember = !std::is_const_v<T> && (std::is_arithmetic_v<T> || std::is_enum_v<T> ||
                                              Element<T> || std::same_as<T, Dims>);

template <PlainMember T>
struct Member<T> {
  static std::string form() {
    if constexpr (Element<T>) {
      return std::string(to_string(dtype_of<T>));
    } else {
      return std::same_as<T, Dims> ? "Dims" : "b" + std::to_string(8 * sizeof(T));
    }
  }
  static void carry(Packer& packer, T& value) { packer.plain(&value, sizeof value); }
};

template <ElementOrAny T>
struct Member<Tensor<T>> {
  static std::string form() {
    if constexpr (Element<T>) {
      return "Tensor<" + Member<T>::form() + ">";
    } else {
      return "AnyTensor";
    }
  }
  static void carry(Packer& packer, Tensor<T>& tensor) { packer.tensor(Tensors::ref(tensor)); }
};

template <class Sequence>
struct SequenceMember {
  using Item = Member<typename Sequence::value_type>;

  static std::string form() { return Item::form() + "[]"; }
  static void carry(Packer& packer, Sequence& items) {
    std::size_t size = items.size();
    packer.plain(&size, sizeof size);
    if constexpr (requires { items.resize(size); }) {
      items.resize(size);
    }
    for (auto& item : items) {
      Item::carry(packer, item);
    }
  }
};

template <>
struct Member<std::string> : SequenceMember<std::string> {};
template <Crosses T>
  requires(!std::same_as<T, bool>)
struct Member<std::vector<T>> : SequenceMember<std::vector<T>> {};
template <Crosses T, std::size_t size>
struct Member<std::array<T, size>> : SequenceMember<std::array<T, size>> {
  static std::string form() { return Member<T>::form() + "[" + std::to_string(size) + "]"; }
};

template <class T>
concept ListsMembers = std::is_class_v<T> && requires(T& value) { value.members(); };

template <class List>
struct MemberList {};

template <Crosses... T>
struct MemberList<std::tuple<T&...>> {
  static std::string form() {
    std::string text;
    ((text += (text.empty() ? "" : ", ") + Member<T>::form()), ...);
    return "(" + text + ")";
  }
  /// The most room that these members can take in a struct with this alignment.
  static constexpr std::size_t room([[maybe_unused]] std::size_t alignment) {
    return (std::size_t{0} + ... + ((sizeof(T) + alignment - 1) / alignment * alignment));
  }
};

template <ListsMembers T>
using MembersOf = MemberList<decltype(std::declval<T&>().members())>;

template <class T>
concept MembersCross = ListsMembers<T> && requires { MembersOf<T>::form(); };

/// A member that is left out would silently have its default value in the worker.
template <MembersCross T>
constexpr bool may_list_all() {
  std::size_t room = MembersOf<T>::room(alignof(T));
  if constexpr (requires { requires std::is_member_object_pointer_v<decltype(&T::name)>; }) {
    room += sizeof(T::name);
  }
  return std::is_empty_v<T> || sizeof(T) <= room;
}

template <MembersCross T>
  requires(std::default_initializable<T> && may_list_all<T>())
struct Member<T> {
  static std::string form() { return MembersOf<T>::form(); }
  static void carry(Packer& packer, T& value) {
    std::apply([&]<class... Each>(Each&... each) { (Member<Each>::carry(packer, each), ...); },
               value.members());
  }
};

/// Why a request type cannot cross, or null.
template <class R>
constexpr const char* obstacle_to_crossing() {
  if constexpr (Crosses<R>) {
    return nullptr;
  } else if constexpr (!ListsMembers<R>) {
    return "it does not list its data; give it `auto members() { return std::tie(...); }`";
  } else if constexpr (!MembersCross<R>) {
    return "members() lists what cannot cross, such as a closure, a pointer or a constant; keep to "
           "tensors, numbers, enums, Dims, strings, and vectors and arrays of those";
  } else if constexpr (!std::default_initializable<R>) {
    return "it has no default constructor; give it one";
  } else {
    return "members() leaves out some of its data; list it all";
  }
}

}  // namespace cuactor::detail
