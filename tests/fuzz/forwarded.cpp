// Takes any lines for a client's own `X-Forwarded-For` or `Forwarded`.
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "fuzzer.hpp"
#include "http/client_address.hpp"

namespace seawall::fuzz {
namespace {

/// `added` is what two trusted proxies add for a client at 127.1.1.1.
void check_header(std::string_view lines, const std::string& name, const std::string& added) {
  const http::FrontProxies proxies{{net::Network{"127.0.0.0/24"}}, {name}};
  const http::Peer peer{.trust = http::Trust::full,
                        .proxies = std::make_shared<http::FrontProxies>(proxies)};
  std::vector<http::Field> fields;
  do {
    fields.push_back({name, lines.substr(0, lines.find('\n'))});
    lines.remove_prefix(std::min(fields.back().value.size() + 1, lines.size()));
  } while (!lines.empty());

  const net::Ip claimed = http::client_address(fields, peer);
  require(net::parse_ip(net::ip_text(claimed)) == claimed,
          "an address's text reads back as itself");

  const auto finds_the_client = [&] {
    return net::ip_text(http::client_address(fields, peer)) == "127.1.1.1";
  };
  fields.push_back({name, added});
  require(finds_the_client(), "no forgery outweighs a line that the proxies add");
  fields.pop_back();
  const std::string appended = std::string{fields.back().value} + ", " + added;
  fields.back().value = appended;
  require(finds_the_client(), "no forgery outweighs what the proxies append to it");
}

void check_forwarded(std::string_view input) {
  check_header(input, "X-Forwarded-For", "127.1.1.1, 127.0.0.2");
  check_header(input, "Forwarded", R"(for="127.1.1.1:80";host="a,b", for=127.0.0.2)");
}

}  // namespace
}  // namespace seawall::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return seawall::fuzz::run(seawall::fuzz::check_forwarded, data, size);
}
