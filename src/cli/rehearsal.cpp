#include "cli/rehearsal.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <system_error>

#include <fmt/core.h>
#include <unistd.h>

#include "cli/flags.hpp"
#include "config/diagnostics.hpp"
#include "config/quantities.hpp"
#include "rehearsal/report/report.hpp"
#include "rehearsal/scenario/load.hpp"
#include "rehearsal/scenario/scaling.hpp"
#include "rehearsal/verdict/print.hpp"

namespace seawall::cli {
namespace {

using rehearsal::Scenario;

double parse_scale(std::string_view text) {
  const double scale = config::parse_number(text);
  if (scale < 0.001 || scale > 1000) {
    throw config::BadValue{"must be from 0.001 to 1000"};
  }
  return scale;
}

void keep_only(Scenario& scenario, const std::string& variant) {
  std::vector<std::string_view> names;
  names.reserve(scenario.variants.size());
  for (const rehearsal::Variant& each : scenario.variants) {
    names.push_back(each.name);
  }
  if (std::ranges::count(names, variant) == 0) {
    throw BadUsage{fmt::format("--variant cannot be {}; {}", config::quote(variant),
                               config::suggest(variant, names))};
  }
  std::erase_if(scenario.variants, [&variant](const auto& each) { return each.name != variant; });
}

/// `--report scenarios/*.yaml` must not cost a scenario, nor `--report --json` make such a file.
void check_meant(const std::string& report) {
  if (report.empty() || report.starts_with('-') || std::filesystem::is_directory(report)) {
    throw BadUsage{"--report needs a file's name, such as report.html, not " +
                   config::quote(report)};
  }
  char first = '<';
  if (std::filesystem::is_regular_file(report)) {
    std::ifstream{report} >> first;
  }
  if (first != '<') {
    throw BadUsage{fmt::format("--report would replace {}, which is not HTML; choose another name",
                               config::quote(report))};
  }
}

void check_writable(const std::string& report) {
  const std::filesystem::path folder = std::filesystem::path{report}.parent_path() / ".";
  if (access(report.c_str(), W_OK) != 0 && (errno != ENOENT || access(folder.c_str(), W_OK) != 0)) {
    throw std::system_error{errno, std::generic_category(), "cannot write the report " + report};
  }
}

}  // namespace

Scenario scenario_for(const RehearsalFlags& flags) {
  Scenario scenario = rehearsal::load_scenario(flags.scenario.value_or(""));
  if (flags.variant) {
    keep_only(scenario, *flags.variant);
  }
  if (flags.report) {
    check_meant(*flags.report);
    check_writable(*flags.report);
  }
  return flags.scale ? scaled(std::move(scenario), parse_flag("--scale", *flags.scale, parse_scale))
                     : scenario;
}

ExitStatus publish(const rehearsal::Rehearsal& result, const RehearsalFlags& flags) {
  (flags.json ? rehearsal::print_json : rehearsal::print_table)(result, std::cout);
  std::cout.flush();
  if (flags.report) {
    write_report(*flags.report, result);
  }
  const rehearsal::Conclusion conclusion = conclusion_of(result);
  if (conclusion == rehearsal::Conclusion::inconclusive) {
    return ExitStatus::inconclusive;
  }
  return conclusion == rehearsal::Conclusion::passed ? ExitStatus::fine : ExitStatus::failed;
}

}  // namespace seawall::cli
