#include "cli/usage/command_line.hpp"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <iostream>
#include <string_view>

#include <sys/resource.h>

#include "cli/usage/man_page.hpp"
#include "config/diagnostics.hpp"

namespace seawall::cli {
namespace {

/// Says what was probably meant by the first argument that the parser had no use for.
[[noreturn]] void reject_extra(const CLI::App& app) {
  auto chosen = app.get_subcommands();
  if (!chosen.empty() && !chosen.front()->get_subcommands().empty()) {
    chosen = chosen.front()->get_subcommands();
  }
  const auto extra = app.remaining(true).front();
  std::vector<std::string> names;
  if (chosen.empty()) {
    for (const auto* command : app.get_subcommands({})) {
      names.push_back(command->get_name());
    }
  } else {
    for (const auto* option : chosen.front()->get_options()) {
      if (option->nonpositional() && !option->get_group().empty()) {
        names.push_back(option->get_name());
      }
    }
  }
  const bool is_file =
      !extra.starts_with('-') && (extra.ends_with(".yaml") || extra.ends_with(".yml"));
  if (is_file && std::ranges::count(names, "--config") > 0) {
    throw BadUsage{"unexpected argument " + config::quote(extra) + "; put --config before it"};
  }
  if (extra == "help") {
    throw BadUsage{R"(unexpected argument "help"; did you mean "--help"?)"};
  }
  if (extra == "--config" && !chosen.empty() && chosen.front()->get_name() == "check") {
    throw BadUsage{R"(unexpected argument "--config"; give the file by itself)"};
  }
  const std::vector<std::string_view> known(names.begin(), names.end());
  throw BadUsage{(chosen.empty() ? "unknown command " : "unexpected argument ") +
                 config::quote(extra) + "; " + config::suggest(extra, known)};
}

void prepare_for_sockets() {
  std::signal(SIGPIPE, SIG_IGN);
  // The usual soft limit of 1024 is there for select(), and would cap a proxy at 500 requests.
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

}  // namespace

CommandLine::CommandLine(int argc, char** argv)
    : arguments_{argv, argv + argc},
      memory_{argv[0], argv[argc - 1] + std::strlen(argv[argc - 1])} {
  const auto mark = std::ranges::find(arguments_, std::string_view{"--"});
  if (mark != arguments_.end() && std::string_view{argv[1]} == "lease") {
    trailing_words_.assign(mark + 1, arguments_.end());
    arguments_ = {arguments_.begin(), mark};
  }
  app_.require_subcommand(0, 1);
  app_.allow_extras();
  const auto print_man_page = [this] {
    std::cout << man_page(app_);
    throw CLI::Success{};
  };
  app_.add_flag_callback("--man", print_man_page, "Print the man page, as roff, and exit");
}

void CommandLine::on(CLI::App& command, Action action) {
  on_launch(command, [action = std::move(action)] {
    prepare_for_sockets();
    return action();
  });
}

void CommandLine::on_launch(CLI::App& command, Action action) {
  command.callback([this, action = std::move(action)] { chosen_ = action; });
}

ExitStatus CommandLine::run() {
  try {
    app_.parse(static_cast<int>(arguments_.size()), arguments_.data());
  } catch (const CLI::Success& help_or_version) {
    app_.exit(help_or_version);
    return ExitStatus::fine;
  } catch (const CLI::ParseError& error) {
    throw BadUsage{error.what()};
  }
  if (app_.remaining_size(true) > 0) {
    reject_extra(app_);
  }
  if (!chosen_) {
    std::cerr << app_.help();
    return ExitStatus::bad_input;
  }
  return chosen_();
}

CLI::Option* add_text(CLI::App& command, const std::string& name, std::optional<std::string>& value,
                      const std::string& type, const std::string& description) {
  const auto store = [&value](const std::string& text) { value = text; };
  return command.add_option_function<std::string>(name, store, description)->type_name(type);
}

}  // namespace seawall::cli
