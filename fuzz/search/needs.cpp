#include "search/needs.h"

#include <algorithm>

#include "oracle/probe/subject.h"

namespace jacfuzz {

void drop_needless_variations(Target& target, Variations& variations, Finding& finding) {
  Random random(finding.c.probe_seed);
  for (const Variation* variation : variations.of(finding.c)) {
    // Another draw would have another cut too.
    if (variation->calls && !finding.c.cut) {
      for (const Theme::Plant plant : {Theme::nothing, Theme::zeros, Theme::ties}) {
        const Theme theme{.length = 3, .flavour = Flavour::ordinary, .plant = plant};
        if (recurs_in(target, variations.draw_like_the_example(finding.c, theme, random), finding))
          break;
      }
    } else if (!variation->calls) {
      Case plain = finding.c;
      plain.program[0].attrs.erase(variation->option);
      recurs_in(target, std::move(plain), finding);
    }
  }
}

bool is_a_mere_variation(Target& target, const Variations& variations, const Finding& finding) {
  const std::vector<const Variation*> needed = variations.of(finding.c);
  const Verdict verdict = finding.judgement.verdict;
  if (all_asked_for(needed)) return false;
  // If the plain backward pass works, the function does support the variation.
  if (verdict == Verdict::exception) return finding.judgement.convention.empty();
  if (!needed[0]->of_values ||
      (verdict != Verdict::nonfinite_gradient && verdict != Verdict::wrong_at_kink))
    return false;
  Case moved = finding.c;
  moved.set_point(beside(moved.point(), DType::bf16, Random(moved.probe_seed)));
  return !is_error(diagnose(target, moved, quickly()));
}

std::vector<std::string> notes_on_variations(const Variations& variations, const Finding& finding) {
  std::vector<std::string> notes;
  for (const Variation* variation : variations.of(finding.c)) {
    notes.push_back("It needs " + variation->what);
    if (finding.judgement.only_in_a_variation && finding.judgement.verdict != Verdict::exception) {
      notes.emplace_back(
          "It is only a warning, since it needs an exact value that the example's kind of data "
          "never has. If that value can occur, state the range in a signature, as in \"x: float[n] "
          "in 0..1\"");
    } else if (!variation->hold.empty()) {
      notes.push_back("To hold that fixed, " + variation->hold);
    }
  }
  return notes;
}

}  // namespace jacfuzz
