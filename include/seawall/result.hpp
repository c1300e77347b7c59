// What a guarded call returns.
#pragma once

#include <optional>
#include <stdexcept>
#include <utility>

#include <seawall/detail/conditions.hpp>
#include <seawall/outcome.hpp>

namespace seawall {

/// Thrown by `Result::value` when the call failed without an exception of its own.
class CallFailed : public std::runtime_error {
 public:
  explicit CallFailed(Error error);
  [[nodiscard]] const Error& error() const noexcept { return error_; }

 private:
  Error error_;
};

namespace detail {
/// Rethrows the last attempt's exception, or else throws `CallFailed`.
[[noreturn]] void raise(const Error& error);
}  // namespace detail

/// A value, or the `Error` that explains its absence.
template <class T>
class [[nodiscard]] Result {
 public:
  using value_type = T;

  Result(T value) : value_(std::move(value)), ok_(true) {}
  Result(Error error) noexcept : error_(std::move(error)) {}
  /// A failure that the guarded function reported by returning `returned`.
  Result(Error error, T returned) : value_(std::move(returned)), error_(std::move(error)) {}

  [[nodiscard]] bool ok() const& noexcept { return ok_; }
  explicit operator bool() const& noexcept { return ok_; }
  /// A temporary would free its slot before the work: write `if (auto permit = ...)`.
  bool ok() const&& requires detail::is_held<T>
  = delete;
  explicit operator bool() const&& requires detail::is_held<T>
  = delete;

  /// The value. Without one, these throw what the last attempt threw, or `CallFailed`.
  [[nodiscard]] T& value() & { return checked(*this); }
  [[nodiscard]] const T& value() const& { return checked(*this); }
  [[nodiscard]] T&& value() && { return std::move(checked(*this)); }
  [[nodiscard]] T& operator*() & { return value(); }
  [[nodiscard]] const T& operator*() const& { return value(); }
  [[nodiscard]] T&& operator*() && { return std::move(value()); }
  [[nodiscard]] T* operator->() { return &value(); }
  [[nodiscard]] const T* operator->() const { return &value(); }

  /// The value, or `other` after any failure. `fall_back` does the same, and keeps the error.
  template <class Other = T>
  [[nodiscard]] T value_or(Other&& other) const& {
    return ok_ ? *value_ : static_cast<T>(std::forward<Other>(other));
  }
  template <class Other = T>
  [[nodiscard]] T value_or(Other&& other) && {
    return ok_ ? std::move(*value_) : static_cast<T>(std::forward<Other>(other));
  }

  /// Meaningful only if the result is not `ok()`.
  [[nodiscard]] const Error& error() const noexcept { return error_; }

  /// What the last attempt returned, even if that was a failure such as an error code or an HTTP
  /// 503. Null if it threw, or if the call ended without an answer.
  [[nodiscard]] T* returned() noexcept { return value_ ? &*value_ : nullptr; }
  [[nodiscard]] const T* returned() const noexcept { return value_ ? &*value_ : nullptr; }

 private:
  template <class Self>
  static auto& checked(Self& self) {
    if (!self.ok_) {
      detail::raise(self.error_);
    }
    return *self.value_;
  }

  std::optional<T> value_;
  Error error_;
  bool ok_ = false;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  using value_type = void;

  Result() noexcept : ok_(true) {}
  Result(Error error) noexcept : error_(std::move(error)) {}

  [[nodiscard]] bool ok() const noexcept { return ok_; }
  explicit operator bool() const noexcept { return ok_; }

  /// After a failure, throws what the last attempt threw, or `CallFailed`.
  void value() const {
    if (!ok_) {
      detail::raise(error_);
    }
  }

  /// Meaningful only if the result is not `ok()`.
  [[nodiscard]] const Error& error() const noexcept { return error_; }

 private:
  Error error_;
  bool ok_ = false;
};

}  // namespace seawall
