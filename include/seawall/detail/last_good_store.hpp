// The part of `LastGood` that does not depend on the type of its values.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include <seawall/guard.hpp>

namespace seawall {

struct LastGoodOptions;

namespace detail {

class LastGoodStore {
 public:
  /// Without an error, `value` is fresh. With one, it is stale or null.
  struct Answer {
    std::shared_ptr<const void> value{};
    std::optional<Error> error{};
    Duration age{};
  };

  using Load = std::function<Answer(const CallOptions&)>;

  explicit LastGoodStore(const LastGoodOptions& options);

  /// `guard`, if there is one, has a deadline that bounds the wait for another caller's load.
  [[nodiscard]] Answer get(std::string_view key, const CallOptions& options, const Operation* guard,
                           const Load& load) const;
  void forget(std::string_view key) const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace detail
}  // namespace seawall
