#include "cli/cli.h"
#include "jacfuzz/catalogue.h"

int main(int argc, char** argv) {
  return jacfuzz::run_cli(argc, argv, jacfuzz::builtin_catalogue());
}
