#include "case/special_points.h"
#include "oracle/properties/properties.h"

namespace jacfuzz {
namespace {

bool ignores(const Comparison& comparison, int row) {
  return std::ranges::all_of(comparison.estimates().row(row), [](const Estimate& estimate) {
    return estimate.smooth() && estimate.slope.value == 0;
  });
}

bool refuses(const Comparison& comparison, int row) {
  return std::ranges::all_of(comparison.estimates().row(row), [](const Estimate& estimate) {
    return estimate.kind == Smoothness::edge;
  });
}

}  // namespace

std::optional<Judgement> judge_symmetric_directions(const Comparison& comparison) {
  const Subject& subject = comparison.subject();
  if (subject.has_ties() || comparison.block().rows() != subject.inputs()) return std::nullopt;
  std::vector<int> mirror(subject.inputs(), -1);
  std::string matrices;
  for (const Part& part : subject.arguments()) {
    const int offset = part.range.first;
    const auto pairs = mirrored_pairs(part.shape, part.range.of(subject.point()));
    const auto all = [&](const auto& treats, int Mirrored::* side) {
      return std::ranges::all_of(
          pairs, [&](const Mirrored& pair) { return treats(comparison, offset + pair.*side); });
    };
    const bool reads_one = all(ignores, &Mirrored::upper) != all(ignores, &Mirrored::lower);
    if (!pairs.empty() && (reads_one || all(refuses, &Mirrored::upper))) {
      for (const auto [upper, lower] : pairs) mirror[offset + lower] = offset + upper;
      matrices += (matrices.empty() ? "" : ", ") + part.name;
    }
  }
  bool in_doubt = false;
  for (int row = 0; row < subject.inputs() && !matrices.empty(); ++row)
    in_doubt |=
        comparison.doubt(row, every_mode) >= Comparison::disputed || refuses(comparison, row);
  if (!in_doubt) return std::nullopt;

  std::vector<Tie> ties;
  ties.reserve(mirror.size());
  int leaders = 0;
  for (const int upper : mirror) ties.push_back({upper < 0 ? leaders++ : ties[upper].leader});
  const Subject symmetric = subject.tied(std::move(ties));
  Judgement judgement =
      judge_entries(*comparison.reference().at(symmetric), whole_block(symmetric));
  judgement.checked.left_out["asymmetric changes of " + matrices] =
      "the function reads one triangle, or refuses them";
  return judgement;
}

}  // namespace jacfuzz
