#include "cli/usage/man_page.hpp"

#include <map>
#include <sstream>
#include <string_view>

namespace seawall::cli {
namespace {

/// Text that roff prints as it is, so that it can be copied into a shell.
std::string roff_text(std::string_view text) {
  static const std::map<char, std::string_view> escapes{
      {'\\', R"(\e)"},  {'-', R"(\-)"},   {'\'', R"(\(aq)"}, {'`', R"(\(ga)"},
      {'"', R"(\(dq)"}, {'~', R"(\(ti)"}, {'^', R"(\(ha)"},  {'\n', " "}};
  std::string result = text.starts_with('.') ? R"(\&)" : "";
  for (const char letter : text) {
    if (const auto escape = escapes.find(letter); escape != escapes.end()) {
      result += escape->second;
    } else {
      result += letter;
    }
  }
  return result;
}

/// Empty lines divide paragraphs, and indented lines are examples.
void write_prose(std::ostream& page, const std::string& text) {
  std::istringstream lines{text};
  page << ".PP\n";
  for (std::string line; std::getline(lines, line);) {
    if (line.empty()) {
      page << ".PP\n";
    } else if (line.starts_with(' ')) {
      page << ".EX\n" << roff_text(line) << "\n.EE\n";
    } else {
      page << roff_text(line) << '\n';
    }
  }
}

void write_option(std::ostream& page, const CLI::Option& option) {
  page << ".TP\n\\fB" << roff_text(option.get_name()) << "\\fR";
  if (option.nonpositional() && option.get_expected_max() > 0) {
    page << " \\fI" << roff_text(option.get_type_name()) << "\\fR";
  }
  page << (option.get_required() ? " (required)\n" : "\n") << roff_text(option.get_description())
       << '\n';
}

void write_options(std::ostream& page, const CLI::App& command) {
  for (const CLI::Option* option : command.get_options()) {
    const bool is_hidden = option->get_group().empty();
    const bool is_inherited = option == command.get_help_ptr() && command.get_parent() != nullptr;
    if (!is_hidden && !is_inherited) {
      write_option(page, *option);
    }
  }
}

void write_commands(std::ostream& page, const CLI::App& parent, const std::string& parent_name) {
  for (const CLI::App* command : parent.get_subcommands({})) {
    const std::string name = parent_name + ' ' + command->get_name();
    page << ".SS " << roff_text(name) << '\n' << roff_text(command->get_description()) << ".\n";
    write_options(page, *command);
    if (!command->get_footer().empty() && command->get_footer() != parent.get_footer()) {
      write_prose(page, command->get_footer());
    }
    write_commands(page, *command, name);
  }
}

}  // namespace

std::string man_page(const CLI::App& program) {
  std::ostringstream page;
  page << R"(.TH SEAWALL 1 "" ")" << program.version() << R"(" "User Commands"
.nr HY 0
.nh
.ad l
.SH NAME
seawall \- protect a service from overload and from failing dependencies
.SH SYNOPSIS
.B seawall
.I COMMAND
.RI [ OPTION ...]
.SH DESCRIPTION
)" << roff_text(program.get_description())
       << '\n';
  write_prose(page, program.get_footer());
  page << ".SH OPTIONS\n";
  write_options(page, program);
  page << ".SH COMMANDS\n";
  write_commands(page, program, program.get_name());
  return page.str();
}

}  // namespace seawall::cli
