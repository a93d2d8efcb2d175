// The commands, apart from the parsing of their flags. Each returns its exit code, or throws.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "campaign/options.h"

namespace jacfuzz {

inline constexpr int exit_trouble = 2;

// One line on stderr.
void complain(const std::string& problem);

struct FuzzCommand {
  CampaignOptions campaign;
  std::filesystem::path junit;
  std::filesystem::path sarif;
  std::filesystem::path summary;
  bool reach = false;  // Prints the table of ops.
  bool json = false;

  int run(const Catalogue& catalogue) const;
};

struct ReplayCommand {
  std::vector<std::filesystem::path> paths;
  TargetChoice target;
  int repeat = 1;
  Policy policy;
  std::filesystem::path junit;
  bool json = false;

  int run(const Catalogue& catalogue) const;
};

struct MinimizeCommand {
  std::filesystem::path path;
  std::filesystem::path output;
  TargetChoice target;

  int run(const Catalogue& catalogue) const;
};

struct CompareCommand {
  std::filesystem::path earlier;
  std::filesystem::path later;
  TargetChoice target;
  Policy policy;
  bool as_json = false;

  int run(const Catalogue& catalogue) const;
};

struct MergeCommand {
  std::filesystem::path output;
  std::vector<std::filesystem::path> folders;

  int run() const;
};

struct OpsCommand {
  TargetChoice target;
  bool json = false;

  int run(const Catalogue& catalogue) const;
};

struct FaultsCommand {
  bool json = false;

  int run() const;
};

// The command `lend`, on stdin and stdout.
int serve_caller(bool many_jobs);

}  // namespace jacfuzz
