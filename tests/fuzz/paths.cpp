// Learns templates from any requests: one a line, each sent as often as its first byte says.
#include <algorithm>
#include <string_view>

#include "fuzzer.hpp"
#include "policy/identify/path_templates.hpp"

namespace seawall::fuzz {
namespace {

using namespace std::chrono_literals;

void check_name(std::string_view name) {
  require(is_one_line(name) && name.find_first_of("?;%\"\\") == std::string_view::npos,
          "a name has no query, and nothing that needs quoting");
}

void check_paths(std::string_view input) {
  engine::OperationTable table{[](engine::OperationId /*id*/) {}};
  engine::PathTemplates templates{table};
  TimePoint now{1h};
  while (input.size() > 1) {
    const auto control = static_cast<unsigned char>(input.front());
    const std::string_view line = input.substr(1, input.find('\n', 1) - 1);
    input.remove_prefix(std::min(line.size() + 2, input.size()));
    const std::string_view method = line.substr(0, line.find(' '));
    const std::string_view target = line.substr(std::min(method.size() + 1, line.size()));
    now += (control & 0x40) != 0 ? 11s : 0s;
    for (int i = 0; i <= (control & 0x1f); ++i) {
      const auto id = templates.recognize({method, target, (control & 0x80) != 0}, now).operation;
      require(id < engine::most_operations, "an id is within the table");
      check_name(*table[id].name());
    }
  }
}

}  // namespace
}  // namespace seawall::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return seawall::fuzz::run(seawall::fuzz::check_paths, data, size);
}
