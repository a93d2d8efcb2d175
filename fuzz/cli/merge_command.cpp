#include <algorithm>
#include <iostream>

#include "campaign/corpus.h"
#include "case/case_file.h"
#include "cli/commands.h"
#include "report/folder.h"
#include "report/terminal.h"
#include "support/files.h"

namespace jacfuzz {

namespace fs = std::filesystem;

int MergeCommand::run() const {
  std::vector<std::string> problems;
  std::vector<fs::path> sources;
  for (const fs::path& folder : folders) {
    std::error_code absent;
    if (fs::is_directory(folder, absent)) {
      sources.push_back(folder);
    } else {
      problems.push_back(folder.string() + ": no such folder");
    }
  }
  make_folder(output);
  sources.push_back(output);
  // The output takes the layout of the folders that it is made from.
  const auto destination = [&](const char* subfolder) {
    const auto has_it = [&](const fs::path& source) {
      return fs::is_directory(source / subfolder);
    };
    return std::ranges::any_of(sources, has_it) ? output / subfolder : output;
  };
  const fs::path reports = destination("reports");
  const fs::path corpus = destination("corpus");

  std::vector<fs::path> inputs;
  for (const fs::path& source : sources) {
    std::ranges::copy_if(list_files(source, problems), std::back_inserter(inputs), is_input_file);
  }
  const LoadedReports loaded = load_reports(sources);
  problems.insert(problems.end(), loaded.problems.begin(), loaded.problems.end());
  // A file that stands in a report's way is among the loaded problems already.
  for (const Report& report : loaded.findings) save_report(reports, report);
  const std::size_t kept = merge_inputs(corpus, inputs, problems);

  std::cout << counted(std::ssize(loaded.findings), "report") << " in "
            << printable(reports.string()) << "; kept " << kept << " of "
            << counted(std::ssize(inputs), "corpus input") << " in " << printable(corpus.string())
            << ".\n";
  for (const std::string& problem : problems) complain(problem);
  return problems.empty() ? 0 : exit_trouble;
}

}  // namespace jacfuzz
