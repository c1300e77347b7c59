// Beast's parser does the syntax. It is given only whole heads, from memory that stays put, and
// whatever it lets through that could be framed in two ways is refused here. A response head that
// is refused is tidied, and parsed once more.
#include "http/http1/reader.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <type_traits>
#include <vector>

#include <boost/beast/http/basic_parser.hpp>

#include "http/http1/tidy.hpp"

namespace seawall::http {
namespace {

namespace beast = boost::beast::http;
using boost::beast::error_code;
using BeastView = boost::beast::string_view;

constexpr Violation bad_syntax{400, "The message is not valid HTTP/1.1."};
constexpr Violation not_http{400,
                             "It does not begin with a status line. If the server speaks only "
                             "HTTP/2, its address needs h2c://."};
constexpr Violation bad_framing{400,
                                "Content-Length and Transfer-Encoding leave the length unclear."};
constexpr Violation unknown_coding{501, "No transfer coding but chunked is supported."};
constexpr Violation bad_chunk{400, "The chunked body is malformed."};
constexpr Violation bad_host{400, "The request needs exactly one valid Host."};
constexpr Violation folded{400, "A field is folded over several lines."};
constexpr Violation target_too_long{414, "The request line is too long."};

/// The shortest chunked body, "0\r\n\r\n". Beast 1.81 asserts if it is given just a part of that.
constexpr std::size_t least_chunked = 5;

/// What the parser has found in one message.
struct ParsedMessage {
  std::string_view method{};
  std::string_view target{};
  std::string_view reason{};
  int status = 0;
  int version = 0;
  std::string_view host{};
  int hosts = 0;
  /// The first `Transfer-Encoding`.
  std::string_view coding{};
  int codings = 0;
  std::size_t field_count = 0;
  bool expects_continue = false;
  std::string_view upgrade{};
  std::string_view keep_alive{};
  std::string_view body{};
  std::optional<Violation> violation{};
};

/// The lists that a message fills, kept apart from the parser so that their memory is reused.
struct Lists {
  std::vector<Field> fields;
  std::vector<std::string_view> connection_options;
  std::vector<Field> trailers;
};

bool is_hop_by_hop(beast::field name) {
  using enum beast::field;
  return name == connection || name == proxy_connection || name == keep_alive || name == te ||
         name == transfer_encoding || name == upgrade || name == content_length || name == host;
}

/// A tunnel that carried HTTP would take its requests past every route and limit.
bool may_be_tunnelled(std::string_view protocols) {
  for (auto each = take_member(protocols); !each.empty(); each = take_member(protocols)) {
    const std::string_view name = each.substr(0, each.find('/'));
    if (!is_token(name) || begins_with(name, "h2") || same(name, "HTTP") || same(name, "TLS")) {
      return false;
    }
  }
  return true;
}

template <bool is_request>
class Parser final : public beast::basic_parser<is_request> {
 public:
  Parser(Lists& lists, const Limits& limits) : lists_(lists), most_fields_(limits.head_fields) {
    this->header_limit(std::numeric_limits<std::uint32_t>::max());
    this->body_limit(boost::none);
  }

  [[nodiscard]] std::size_t parse(std::string_view input, error_code& error) {
    input_ = input;
    found_.body = {};
    return this->put(boost::asio::const_buffer{input.data(), input.size()}, error);
  }

  [[nodiscard]] const ParsedMessage& found() const noexcept { return found_; }

 private:
  void on_request_impl(beast::verb /*verb*/, BeastView method, BeastView target, int version,
                       error_code& /*error*/) override {
    found_.method = method;
    found_.target = target;
    found_.version = version;
  }

  void on_response_impl(int status, BeastView reason, int version, error_code& /*error*/) override {
    found_.status = status;
    found_.reason = reason;
    found_.version = version;
  }

  void on_field_impl(beast::field known, BeastView name, BeastView value,
                     error_code& error) override {
    // A folded value has been put together on Beast's stack.
    const bool in_input = std::less_equal{}(input_.data(), value.data()) &&
                          std::less_equal{}(value.data(), input_.data() + input_.size());
    if (!in_input || ++found_.field_count > most_fields_) {
      found_.violation = in_input ? violations::too_large : folded;
      error = beast::error::bad_field;
    } else if (!this->is_header_done()) {
      add_to_head(known, {name, value});
    } else if (!is_hop_by_hop(known)) {
      lists_.trailers.push_back({name, value});
    }
  }

  void add_to_head(beast::field known, const Field& field) {
    if (known == beast::field::host) {
      found_.host = field.value;
      ++found_.hosts;
    } else if (known == beast::field::transfer_encoding) {
      found_.coding = found_.codings++ == 0 ? field.value : found_.coding;
    } else if (known == beast::field::connection) {
      lists_.connection_options.push_back(field.value);
    } else if (known == beast::field::upgrade) {
      found_.upgrade = field.value;
    } else if (known == beast::field::keep_alive) {
      found_.keep_alive = field.value;
    } else if (is_request && known == beast::field::expect && same(field.value, "100-continue")) {
      found_.expects_continue = true;
    } else if (!is_hop_by_hop(known)) {
      lists_.fields.push_back(field);
    }
  }

  void on_header_impl(error_code& /*error*/) override { found_.field_count = 0; }

  std::size_t on_body_impl(BeastView body, error_code& /*error*/) override {
    found_.body = body;
    return body.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t /*remain*/, BeastView body,
                                 error_code& error) override {
    return on_body_impl(body, error);
  }

  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/,
                         error_code& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, BeastView /*extensions*/,
                            error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}

  Lists& lists_;
  std::size_t most_fields_;
  std::string_view input_;
  ParsedMessage found_;
};

/// Whether the unfinished head `text` has a byte, from `from` on, that no head may have. That turns
/// away bare line feeds and other protocols without waiting for an end that will never come.
bool has_illegal_byte(std::string_view text, std::size_t from) {
  for (std::size_t i = from; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const bool ends_line = byte == '\n' && i > 0 && text[i - 1] == '\r';
    if (byte < ' ' && byte != '\t' && byte != '\r' && !ends_line) {
      return true;
    }
  }
  return false;
}

/// The size of the response head that `text` begins with, whose lines may end in a bare line feed.
/// It ends no sooner than at `from`. 0 if it is unfinished.
std::size_t response_head_size(std::string_view text, std::size_t from) {
  for (auto end = text.find('\n', from); end != std::string_view::npos;
       end = text.find('\n', end + 1)) {
    if (const std::string_view before = text.substr(0, end);
        before.ends_with("\n\r") || before.ends_with('\n')) {
      return end + 1;
    }
  }
  return 0;
}

std::size_t request_head_size(std::string_view text, std::size_t from) {
  const std::size_t end = text.find("\r\n\r\n", std::max<std::size_t>(from, 3) - 3);
  return end == std::string_view::npos ? 0 : end + 4;
}

bool may_begin_response(std::string_view text) {
  constexpr std::string_view start = "HTTP/";
  return begins_with(start, text.substr(0, start.size()));
}

/// Removes the fields that `Connection` names.
void remove_named(std::vector<Field>& fields, const std::vector<std::string_view>& options) {
  const auto before = [](std::string_view a, std::string_view b) {
    return a.size() != b.size()
               ? a.size() < b.size()
               : a != b && std::ranges::lexicographical_compare(a, b, {}, to_lower, to_lower);
  };
  std::set<std::string_view, decltype(before)> names;
  for (std::string_view list : options) {
    for (auto name = take_member(list); !name.empty(); name = take_member(list)) {
      // The usual ones name no field that is kept, and so cost no allocation.
      if (!same(name, "keep-alive") && !same(name, "close")) {
        names.insert(name);
      }
    }
  }
  if (!names.empty()) {
    std::erase_if(fields, [&names](const Field& field) { return names.contains(field.name); });
  }
}

}  // namespace

bool is_authority(std::string_view text) {
  return std::ranges::all_of(text, [](char c) {
    const char letter = to_lower(c);
    return (letter >= 'a' && letter <= 'z') || (c >= '0' && c <= ':') || c == '.' ||
           std::string_view{"-_~[]%!$&'()*+;="}.find(c) != std::string_view::npos;
  });
}

bool is_path(std::string_view method, std::string_view target) {
  return (target.starts_with('/') || (target == "*" && method == "OPTIONS")) &&
         target.find('#') == std::string_view::npos;
}

template <class Head>
class MessageReader<Head>::State {
  friend class MessageReader;
  static constexpr bool is_request = std::is_same_v<Head, RequestHead>;

 public:
  explicit State(const Limits& limits) : limits_(limits) {}

 private:
  void start(bool bodiless) {
    lists_.fields.clear();
    lists_.connection_options.clear();
    lists_.trailers.clear();
    parser_.emplace(lists_, limits_).skip(bodiless);
    bodiless_ = bodiless;
    head_ = {};
    searched_ = 0;
    body_begun_ = false;
  }

  Piece refuse(const Violation& violation) {
    violation_ = violation;
    return {.kind = Piece::Kind::violation};
  }

  Piece read_head(std::string_view input) {
    const std::string_view allowed = input.substr(0, limits_.head_size);
    const std::size_t from = std::exchange(searched_, allowed.size());
    if (!is_request && !may_begin_response(allowed)) {
      return refuse(not_http);
    }
    if (const std::size_t size =
            (is_request ? request_head_size : response_head_size)(allowed, from)) {
      return take_head(allowed.substr(0, size));
    }
    if (is_request && has_illegal_byte(allowed, from)) {
      return refuse(bad_syntax);
    }
    if (allowed.size() < limits_.head_size) {
      return {};
    }
    return refuse(allowed.find('\n') == std::string_view::npos ? target_too_long
                                                               : violations::too_large);
  }

  Piece take_head(std::string_view whole) {
    text_.assign(whole);
    Piece piece = parse_head();
    if (!is_request && piece.kind == Piece::Kind::violation &&
        violation_.status != violations::too_large.status) {
      piece = parse_tidied(whole);
    }
    piece.used = piece.kind == Piece::Kind::head ? whole.size() : 0;
    return piece;
  }

  Piece parse_tidied(std::string_view whole) {
    TidyHead tidy = tidy_response_head(whole);
    if (!tidy.fault.empty()) {
      return refuse({.why = text_ = std::move(tidy.fault)});
    }
    start(bodiless_);
    text_ = std::move(tidy.text);
    const Piece piece = parse_head();
    keep_alive_ = keep_alive_ && tidy.reusable;
    return piece;
  }

  Piece parse_head() {
    error_code error;
    if (parser_->parse(text_, error) != text_.size() || error) {
      const bool framing = error == beast::error::bad_content_length ||
                           error == beast::error::multiple_content_length ||
                           error == beast::error::bad_transfer_encoding;
      return refuse(parser_->found().violation.value_or(framing ? bad_framing : bad_syntax));
    }
    remove_named(lists_.fields, lists_.connection_options);
    head_.fields = lists_.fields;
    head_.has_body = !parser_->is_done();
    if (const auto length = parser_->content_length()) {
      head_.length = *length;
    }
    // Read now, because a trailer can change what the parser reports.
    keep_alive_ = parser_->keep_alive();
    if (const std::optional<Violation> violation = complete(head_, parser_->found())) {
      head_.has_body = false;
      return refuse(*violation);
    }
    return {.kind = Piece::Kind::head, .last = !head_.has_body};
  }

  [[nodiscard]] bool is_framed_clearly(const ParsedMessage& found) const {
    return found.codings == 0 || (found.codings == 1 && same(found.coding, "chunked") &&
                                  found.version == 11 && !head_.length);
  }

  std::optional<Violation> complete(ResponseHead& head, const ParsedMessage& found) const {
    head.status = found.status;
    head.reason = found.reason;
    if (found.status < 100) {
      return bad_syntax;
    }
    if (found.status == 101 && found.upgrade.empty()) {
      return Violation{.why = "It switches protocols, and has no Upgrade."};
    }
    return is_framed_clearly(found) ? std::nullopt : std::optional{bad_framing};
  }

  std::optional<Violation> complete(RequestHead& head, const ParsedMessage& found) {
    head.method = found.method;
    head.target = found.target;
    head.authority = found.host;
    head.version = found.version == 11 ? "1.1" : "1.0";
    head.expects_continue = found.expects_continue && head.has_body && found.version == 11;
    if (found.version == 11 && parser_->upgrade() && may_be_tunnelled(found.upgrade)) {
      head.upgrade = found.upgrade;
    }
    if (!is_framed_clearly(found)) {
      const bool coded =
          found.version == 11 && parser_->chunked() && !begins_with(found.coding, "chunked");
      return coded ? unknown_coding : bad_framing;
    }
    if (head.method == "CONNECT") {
      return violations::connect_unsupported;
    }
    if (!is_path(head.method, head.target) &&
        !(split_url(head) && is_path(head.method, head.target))) {
      return violations::bad_target;
    }
    if (found.hosts > 1 || (found.hosts == 0 && found.version == 11) ||
        !is_authority(head.authority)) {
      return bad_host;
    }
    return std::nullopt;
  }

  /// The authority of an absolute target takes the place of `Host`.
  bool split_url(RequestHead& head) {
    if (!begins_with(head.target, "http://") && !begins_with(head.target, "https://")) {
      return false;
    }
    const std::string_view rest = head.target.substr(head.target.find('/') + 2);
    head.authority = rest.substr(0, rest.find_first_of("/?"));
    const std::string_view path = rest.substr(head.authority.size());
    url_path_.assign(path.starts_with('/') ? 0 : 1, '/').append(path);
    head.target = url_path_;
    return !head.authority.empty();
  }

  Piece read_body(std::string_view input) {
    if (!body_begun_ && parser_->chunked() && input.size() < least_chunked) {
      return {};
    }
    body_begun_ = true;
    error_code error;
    const std::size_t used = parser_->parse(input, error);
    const std::string_view body = parser_->found().body;
    if (error && error != beast::error::need_more) {
      return refuse(parser_->found().violation.value_or(bad_chunk));
    }
    // Beast bounds neither a chunk's size line nor the trailers.
    if ((error ? input.size() : used - body.size()) > limits_.head_size) {
      return refuse(violations::too_large);
    }
    const auto kind = body.empty() ? Piece::Kind::nothing : Piece::Kind::body;
    return {.kind = kind, .used = used, .body = body, .last = parser_->is_done()};
  }

  Limits limits_;
  Lists lists_;
  std::optional<Parser<is_request>> parser_;
  std::string text_;
  std::string url_path_;
  Head head_;
  Violation violation_;
  /// How much of an unfinished head has been searched for its end.
  std::size_t searched_ = 0;
  bool bodiless_ = false;
  bool keep_alive_ = false;
  bool body_begun_ = false;
};

template <class Head>
MessageReader<Head>::MessageReader(const Limits& limits)
    : state_(std::make_unique<State>(limits)) {}

template <class Head>
MessageReader<Head>::~MessageReader() = default;

template <class Head>
void MessageReader<Head>::start(bool bodiless) {
  state_->start(bodiless);
}

template <class Head>
Piece MessageReader<Head>::read(std::string_view input) {
  return state_->parser_->is_header_done() ? state_->read_body(input) : state_->read_head(input);
}

template <class Head>
const Head& MessageReader<Head>::head() const noexcept {
  return state_->head_;
}

template <class Head>
bool MessageReader<Head>::keep_alive() const noexcept {
  return state_->keep_alive_;
}

template <class Head>
std::optional<Duration> MessageReader<Head>::keep_alive_timeout() const noexcept {
  constexpr std::string_view key = "timeout=";
  constexpr std::uint64_t most_seconds = 1'000'000;
  std::string_view list = state_->parser_->found().keep_alive;
  std::string_view member = take_member(list);
  while (!member.empty() && !begins_with(member, key)) {
    member = take_member(list);
  }
  const auto seconds =
      member.empty() ? std::nullopt : engine::parse_count(member.substr(key.size()), most_seconds);
  return seconds ? std::optional<Duration>{std::chrono::seconds(*seconds)} : std::nullopt;
}

template <class Head>
std::string_view MessageReader<Head>::upgrade() const noexcept {
  return state_->parser_->found().upgrade;
}

template <class Head>
bool MessageReader<Head>::ends_at_close() const noexcept {
  return state_->parser_->need_eof();
}

template <class Head>
Fields MessageReader<Head>::trailers() const noexcept {
  return state_->lists_.trailers;
}

template <class Head>
const Violation& MessageReader<Head>::violation() const noexcept {
  return state_->violation_;
}

template class MessageReader<RequestHead>;
template class MessageReader<ResponseHead>;

}  // namespace seawall::http
