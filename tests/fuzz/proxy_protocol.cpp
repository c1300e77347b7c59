// Reads any bytes as the start of a connection that uses the PROXY protocol.
#include "net/proxy_protocol.hpp"

#include <string_view>

#include "fuzzer.hpp"

namespace seawall::fuzz {
namespace {

void check_proxy_header(std::string_view input) {
  using net::ProxyHeader;
  const ProxyHeader whole = net::parse_proxy_header(input);
  bool settled = false;
  for (std::size_t size = 0; size <= std::min(input.size(), ProxyHeader::decisive_size); ++size) {
    const ProxyHeader part = net::parse_proxy_header(input.substr(0, size));
    settled = settled || part.state != ProxyHeader::State::incomplete;
    require(!settled || part == whole, "how the bytes are split makes no difference");
    require(settled || size < ProxyHeader::decisive_size, "the first bytes settle it");
  }
  if (whole.state == ProxyHeader::State::valid) {
    require(net::parse_proxy_header(input.substr(0, whole.size)) == whole,
            "nothing behind the header is taken for a part of it");
  }
}

}  // namespace
}  // namespace seawall::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return seawall::fuzz::run(seawall::fuzz::check_proxy_header, data, size);
}
