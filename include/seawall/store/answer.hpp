// What a call to a store returns.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <seawall/detail/conditions.hpp>

namespace seawall::store {

enum class Cause : std::uint8_t {
  unavailable,  ///< Nothing was changed, and trying again may work.
  unknown,      ///< No answer came. The change may have been made, or may be made yet.
  refused,      ///< Nothing was changed, and somebody has to put the cause right first.
  taken,        ///< Nothing was changed, because somebody else holds the lease.
};

[[nodiscard]] std::string_view to_string(Cause cause) noexcept;

/// Why a store gave no answer.
struct Failure {
  Cause cause = Cause::unavailable;
  /// One line for a log. It never holds a password.
  std::string message{};
  /// With `refused`: the fault is in an idempotency key or its scope, which a client may have sent.
  bool bad_key = false;
  /// With `unavailable`: the database ended the transaction to break a deadlock.
  bool deadlock = false;
};

/// Thrown by `Answer::value` when there is none.
class StoreFailed : public std::runtime_error {
 public:
  explicit StoreFailed(const Failure& failure)
      : std::runtime_error(failure.message), cause_(failure.cause) {}
  [[nodiscard]] Cause cause() const noexcept { return cause_; }

 private:
  Cause cause_;
};

/// What the store said, or the `Failure` that kept it from saying. A "no" is an answer too.
/// It is not a `Result`, whose `Error` has no room for a message: a refusal must not allocate.
template <class T>
class [[nodiscard]] Answer {
 public:
  using value_type = T;

  Answer(T value) : value_(std::move(value)) {}
  Answer(Failure failure) noexcept : failure_(std::move(failure)) {}

  /// Whether the store answered, whatever it said.
  [[nodiscard]] bool ok() const& noexcept { return value_.has_value(); }
  /// Absent where the value may be a "no", which `if (run_once(...))` or `if (fence.raise(...))`
  /// would take for a "yes". Ask `ok()`, and then read the value.
  explicit operator bool() const& noexcept requires(!detail::may_say_no<T>) { return ok(); }
  /// A temporary would release its lease before the work: write `if (const auto lease = ...)`.
  bool ok() const&& requires detail::is_held<T>
  = delete;
  explicit operator bool() const&& requires detail::is_held<T>
  = delete;

  /// The value. Without one, these throw `StoreFailed`.
  [[nodiscard]] T& value() & { return checked(*this); }
  [[nodiscard]] const T& value() const& { return checked(*this); }
  [[nodiscard]] T&& value() && { return std::move(checked(*this)); }
  [[nodiscard]] T& operator*() & { return value(); }
  [[nodiscard]] const T& operator*() const& { return value(); }
  [[nodiscard]] T&& operator*() && { return std::move(value()); }
  [[nodiscard]] T* operator->() & { return &value(); }
  [[nodiscard]] const T* operator->() const& { return &value(); }
  [[nodiscard]] T* operator->() && requires(!detail::is_held<T>) { return &value(); }
  T* operator->() && requires detail::is_held<T>
  = delete;

  /// Meaningful only if the answer is not `ok()`.
  [[nodiscard]] const Failure& error() const noexcept { return failure_; }

 private:
  template <class Self>
  static auto& checked(Self& self) {
    if (!self.value_) {
      throw StoreFailed{self.failure_};
    }
    return *self.value_;
  }

  std::optional<T> value_;
  Failure failure_;
};

template <>
class [[nodiscard]] Answer<void> {
 public:
  using value_type = void;

  Answer() noexcept : ok_(true) {}
  Answer(Failure failure) noexcept : failure_(std::move(failure)) {}

  [[nodiscard]] bool ok() const noexcept { return ok_; }
  explicit operator bool() const noexcept { return ok_; }

  /// After a failure, throws `StoreFailed`.
  void value() const {
    if (!ok_) {
      throw StoreFailed{failure_};
    }
  }

  /// Meaningful only if the answer is not `ok()`.
  [[nodiscard]] const Failure& error() const noexcept { return failure_; }

 private:
  Failure failure_;
  bool ok_ = false;
};

}  // namespace seawall::store
