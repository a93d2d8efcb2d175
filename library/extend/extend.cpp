#include "jacfuzz/extend.h"

#include <filesystem>

#include "cli/cli.h"
#include "cli/commands.h"
#include "jacfuzz/catalogue.h"
#include "report/naming.h"

namespace jacfuzz {

int run_with_ops(int argc, char** argv, std::initializer_list<const Op*> ops) {
  Catalogue catalogue = builtin_catalogue();
  try {
    catalogue.add("user", ops);
  } catch (const BadInput& error) {
    complain(error.what());
    return exit_trouble;
  }
  // Only this program knows the ops, so replay commands must name it.
  if (argc > 0) replaying_program() = std::filesystem::path(argv[0]).filename().string();
  return run_cli(argc, argv, catalogue);
}

}  // namespace jacfuzz
