// The fields of one HEADERS frame and its continuations.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "http/stream.hpp"

namespace seawall::http::http2 {

/// Collects one block after another, and allocates only to grow.
class FieldBlock {
 public:
  /// What HTTP/2 carries as fields and a head does not.
  struct Control {
    std::string_view method{};
    std::string_view path{};
    std::string_view authority{};
    std::string_view host{};
    std::string_view status{};
    std::optional<std::uint64_t> length{};
    bool expects_continue = false;
  };

  void clear();
  /// For a block that is not needed any more: frees its memory, unless that is little.
  void discard();
  /// False once the block is so far past the limits that it is not worth reading to its end.
  [[nodiscard]] bool add(std::string_view name, std::string_view value, const Limits& limits);
  /// Makes `control` and `fields` valid, until the next `clear`.
  void finish();

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool too_large() const noexcept { return too_large_; }
  [[nodiscard]] const Control& control() const noexcept { return control_; }
  [[nodiscard]] Fields fields() const noexcept { return fields_; }

 private:
  struct Sizes {
    std::size_t name;
    std::size_t value;
  };

  void sort(const Field& field);

  std::string text_;
  std::vector<Sizes> sizes_;
  /// A client may split its cookies, and an HTTP/1.1 server expects them in one field.
  std::string cookies_;
  std::vector<Field> fields_;
  Control control_;
  std::size_t size_ = 0;
  std::size_t count_ = 0;
  bool too_large_ = false;
};

}  // namespace seawall::http::http2
