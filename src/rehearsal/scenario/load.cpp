#include "rehearsal/scenario/load.hpp"

#include <algorithm>
#include <filesystem>

#include "config/file_kind.hpp"
#include "config/load.hpp"
#include "config/quantities.hpp"
#include "rehearsal/scenario/reading.hpp"

namespace seawall::rehearsal {
namespace {

using namespace std::chrono_literals;
using namespace reading;
using config::required;

/// Line breaks and other control characters become spaces, so a terminal shows it as text.
std::string one_line(std::string_view text) {
  std::string line{config::trimmed(text)};
  std::ranges::replace_if(
      line, [](unsigned char letter) { return letter < ' ' || letter == '\x7f'; }, ' ');
  return line;
}

void read_scenario(const Setting& file, Scenario& scenario, const config::Environment& environment,
                   const BuiltInFiles& built_in) {
  const auto section = [&scenario](void (*read)(const Setting&, Scenario&)) -> Reader {
    return [&scenario, read](const Setting& setting) { read(setting, scenario); };
  };
  scenario.folder = file.folder();
  file.read_keys({
      {"name", config::into(scenario.name, one_line)},
      {"description", config::into(scenario.description, one_line)},
      required("duration", into_span(scenario.duration, 100ms)),
      {"network", into_distribution(scenario.network)},
      required("services", section(read_services)),
      required("load", section(read_load)),
      {"faults", section(read_faults)},
      required("hypothesis", section(read_hypothesis)),
      {"steady", section(read_steady)},
      {"abort", section(read_abort)},
      {"min_samples", into_count(scenario.min_samples, 1, 1'000'000'000)},
      {"min_hits", into_count(scenario.min_hits, 1, 1'000'000'000)},
      {"max_lag", into_span(scenario.max_lag, 1ms, 1min)},
      {"variants",
       [&](const Setting& setting) { read_variants(setting, scenario, environment, built_in); }},
      config::refused("seawall",
                      "belongs to a variant, as in variants: {guarded: {seawall: FILE}}"),
  });
  if (scenario.variants.empty()) {
    scenario.variants.push_back({.name = "unguarded"});
  }
}

}  // namespace

Scenario load_scenario(const std::string& path) {
  return parse_scenario(config::read_file(path), path, config::process_environment());
}

Scenario parse_scenario(std::string yaml, const std::string& file,
                        const config::Environment& environment, const BuiltInFiles& built_in) {
  config::Diagnostics diagnostics{file};
  config::Variables variables{environment};
  const config::Document document{std::move(yaml), diagnostics};
  if (kind_of(document) == config::FileKind::configuration) {
    diagnostics.stop(
        document.root().position,
        "this is a configuration, not a scenario; give it to `seawall proxy --config`, "
        R"(or name it under a scenario's "variants")");
  }
  Scenario scenario{.name = one_line(std::filesystem::path{file}.stem().string())};
  Setting{document.root(), diagnostics, variables}.read_with(
      [&](const Setting& root) { read_scenario(root, scenario, environment, built_in); });
  diagnostics.finish();
  return scenario;
}

bool is_scenario(std::string yaml) {
  try {
    config::Diagnostics diagnostics{""};
    return kind_of(config::Document{std::move(yaml), diagnostics}) == config::FileKind::scenario;
  } catch (const config::BadFile&) {
    return false;
  }
}

}  // namespace seawall::rehearsal
