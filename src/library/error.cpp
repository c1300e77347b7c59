// Errors as text, and as exceptions.
#include <algorithm>

#include <seawall/outcome.hpp>
#include <seawall/result.hpp>

#include "library/effect_watch.hpp"

namespace seawall {
namespace {

std::string describe(const std::exception_ptr& exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const std::exception& thrown) {
    return thrown.what();
  } catch (...) {
    return "an exception of unknown type";
  }
}

/// Such as `guard "shop", operation "pay": `, or nothing if neither has a name.
std::string place_of(const Error& error) {
  std::string place;
  if (!error.guard().empty()) {
    place.append("guard \"").append(error.guard()).append("\"");
  }
  if (!error.operation().empty()) {
    place.append(place.empty() ? "" : ", ").append("operation \"");
    place.append(error.operation()).append("\"");
  }
  return place.empty() ? place : place.append(": ");
}

}  // namespace

std::string_view Error::guard() const noexcept {
  return origin ? origin->guard : std::string_view{};
}

std::string_view Error::operation() const noexcept {
  return origin ? origin->operation : std::string_view{};
}

std::string Error::message() const {
  std::string text = place_of(*this).append(to_string(reason));
  if (reason == Reason::failed) {
    text.append(" (").append(to_string(outcome)).append(")");
  }
  if (status != 0) {
    text += " with status " + std::to_string(status);
  }
  if (attempts > 0) {
    text += " after " + std::to_string(attempts) + (attempts == 1 ? " attempt" : " attempts");
  }
  text += may_have_run ? ", may have run" : ", did not run";
  if (retry_after && *retry_after != Duration::max()) {
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(*retry_after);
    text += ", retry after " + std::to_string(wait.count()) + " ms";
  }
  if (cause != nullptr) {
    text.append(": ").append(cause);
  }
  if (exception) {
    text += ": " + describe(exception);
  }
  // An exception's text may quote a peer, who must not be able to begin a line of the log.
  const auto is_control = [](unsigned char byte) { return byte < ' ' || byte == '\x7f'; };
  std::ranges::replace_if(text, is_control, ' ');
  text.erase(text.find_last_not_of(' ') + 1);
  return text;
}

CallFailed::CallFailed(Error error)
    : std::runtime_error(error.message()), error_(std::move(error)) {}

void detail::raise(const Error& error) {
  if (error.exception) {
    library::EffectWatch::note_rethrown(error);
    std::rethrow_exception(error.exception);
  }
  throw CallFailed(error);
}

}  // namespace seawall
