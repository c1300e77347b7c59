// A body that is kept until somebody can take it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "http/stream.hpp"

namespace seawall::proxy {

class BodyBuffer {
 public:
  /// How much one stream has been given.
  struct Cursor {
    std::uint64_t sent = 0;
    bool ended = false;

    friend bool operator==(const Cursor&, const Cursor&) = default;
  };

  /// Starts afresh. Memory beyond what small bodies need is given up.
  void clear() {
    if (kept_.capacity() > retained) {
      std::string{}.swap(kept_);
    }
    kept_.clear();
    forgotten_ = 0;
    complete_ = false;
  }

  void add(std::string_view bytes) { kept_ += bytes; }

  void end(http::Fields trailers) {
    trailers_.assign(trailers);
    complete_ = true;
  }

  /// Drops what is kept. A stream that has not had it can be given nothing more.
  void forget() {
    forgotten_ = total();
    kept_.clear();
  }

  /// Gives up the memory that would have served the next bytes.
  void shrink() { kept_.shrink_to_fit(); }

  /// Sends what the stream has not had yet, and the end if that has come.
  void feed(http::Stream& stream, Cursor& cursor) const {
    if (cursor.ended || cursor.sent < forgotten_) {
      return;
    }
    stream.send_body(kept().substr(cursor.sent - forgotten_));
    cursor = {.sent = total(), .ended = complete_};
    if (complete_) {
      stream.send_end(trailers());
    }
  }

  [[nodiscard]] std::string_view kept() const noexcept { return kept_; }
  [[nodiscard]] std::uint64_t total() const noexcept { return forgotten_ + kept_.size(); }
  [[nodiscard]] bool complete() const noexcept { return complete_; }
  [[nodiscard]] http::Fields trailers() const noexcept { return trailers_.view(); }

 private:
  static constexpr std::size_t retained = 8192;

  std::string kept_;
  http::OwnedFields trailers_;
  std::uint64_t forgotten_ = 0;
  bool complete_ = false;
};

}  // namespace seawall::proxy
