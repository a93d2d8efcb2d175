// Judges cases from files in a child process, so that none can end the run.
#pragma once

#include <filesystem>
#include <functional>
#include <span>

#include "campaign/target_choice.h"
#include "case/json_text.h"
#include "minimise/triggers.h"

namespace jacfuzz {

// A case that has been read and found well-formed, with the means to check it.
struct LoadedCase {
  const std::filesystem::path& path;
  const Case& c;
  Target& target;
  // Set if the case cannot go to the target: it lacks an op, or died on it twice.
  std::optional<Judgement> without_running;
  // To be called between checks, or the work is taken for a hang.
  std::function<void()> beat;
  const Catalogue& catalogue;

  Triggers triggers_of(const Finding& finding) const;
};

// Runs `work` in the child and `done` here, for each file in turn. `done` gets what `work`
// returned, or {"bad": text} for a file that cannot be used. Throws if the target does not start.
void check_files(std::span<const std::filesystem::path> files, const TargetChoice& choice,
                 const Catalogue& catalogue, const std::function<Json(const LoadedCase&)>& work,
                 const std::function<void(const std::filesystem::path&, Json&)>& done);

}  // namespace jacfuzz
