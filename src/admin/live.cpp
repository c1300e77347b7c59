#include "admin/live.hpp"

#include <algorithm>
#include <charconv>

#include "admin/live_documents.hpp"
#include "embedded/chart_js.hpp"
#include "embedded/page_files.hpp"
#include "http/percent.hpp"

namespace seawall::admin {
namespace {

constexpr std::string_view live_prefix = "/live/";
/// Followed by "MILLISECONDS,NAME". A name such as ".." would not survive in a browser's path.
constexpr std::string_view card_prefix = "/live/card?";

AdminReply file_reply(std::string_view name, std::string_view text) {
  return {.type = name.ends_with(".html")  ? "text/html; charset=utf-8"
                  : name.ends_with(".css") ? "text/css; charset=utf-8"
                                           : "text/javascript; charset=utf-8",
          .body = std::string{text}};
}

std::optional<AdminReply> page_file(std::string_view name) {
  if (name == "chart.js") {
    return file_reply(name, embedded::chart_js);
  }
  for (const auto& [file, text] : embedded::page_files) {
    if (file == name) {
      return file_reply(name, *text);
    }
  }
  return std::nullopt;
}

std::optional<AdminReply> card_reply(std::string_view query, const History& history) {
  std::int64_t known_until = 0;
  std::from_chars(query.data(), query.data() + query.size(), known_until);
  const std::string name = http::percent_decode(query.substr(query.find(',') + 1));
  const auto& upstreams = history.latest().upstreams;
  const auto upstream = std::ranges::find(upstreams, name, &UpstreamSnapshot::name);
  if (upstream == upstreams.end()) {
    return std::nullopt;
  }
  return upstream_document(history, *upstream, known_until);
}

}  // namespace

std::optional<AdminReply> live_reply(std::string_view target, const History& history) {
  const std::string_view path = target.substr(0, target.find('?'));
  if (path == "/") {
    return page_file("live.html");
  }
  if (path == "/live/data") {
    return overview_document(history);
  }
  if (path == "/findings") {
    return findings_document(history);
  }
  if (target.starts_with(card_prefix)) {
    return card_reply(target.substr(card_prefix.size()), history);
  }
  return path.starts_with(live_prefix) ? page_file(path.substr(live_prefix.size())) : std::nullopt;
}

}  // namespace seawall::admin
