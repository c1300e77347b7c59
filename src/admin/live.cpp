#include "admin/live.hpp"

#include "admin/documents.hpp"
#include "embedded/chart_js.hpp"
#include "embedded/page_files.hpp"

namespace seawall::admin {
namespace {

constexpr std::string_view live_prefix = "/live/";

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

}  // namespace

std::optional<AdminReply> live_reply(std::string_view target, const History& history) {
  const std::string_view path = target.substr(0, target.find('?'));
  if (path == "/") {
    return page_file("live.html");
  }
  if (path == "/live/data") {
    return live_data(history);
  }
  return path.starts_with(live_prefix) ? page_file(path.substr(live_prefix.size())) : std::nullopt;
}

}  // namespace seawall::admin
