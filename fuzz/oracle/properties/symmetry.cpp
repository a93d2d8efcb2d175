#include <algorithm>
#include <numeric>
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

struct Mirrored {
  int upper;
  int lower;
};

// The mirrored elements of a stack of symmetric matrices; none for other tensors.
std::vector<Mirrored> mirrored_pairs(const Shape& shape, std::span<const double> data) {
  std::vector<Mirrored> pairs;
  if (shape.rank() < 2 || shape.back() != shape[shape.rank() - 2]) return pairs;
  const int n = shape.back();
  for (int k = 0; k < shape.size(); ++k) {
    const int row = k / n % n;
    const int col = k % n;
    const int mirror = k + (col - row) * (n - 1);
    if (data[k] != data[mirror]) return {};
    if (col > row) pairs.push_back({k, mirror});
  }
  return pairs;
}

}  // namespace

std::optional<Judgement> judge_symmetric_directions(const Comparison& comparison) {
  const Subject& subject = comparison.subject();
  if (subject.has_ties() || comparison.block().rows() != subject.inputs()) return std::nullopt;
  std::vector<int> mirror(subject.inputs(), -1);
  std::string matrices;
  int offset = 0;
  for (const std::string& name : subject.source().wrt) {
    const Shape& shape = subject.source().find_input(name)->tensor.shape;
    const auto pairs = mirrored_pairs(shape, subject.point().subspan(offset, shape.size()));
    const auto all = [&](const auto& treats, int Mirrored::* side) {
      return std::ranges::all_of(
          pairs, [&](const Mirrored& pair) { return treats(comparison, offset + pair.*side); });
    };
    const bool reads_one = all(ignores, &Mirrored::upper) != all(ignores, &Mirrored::lower);
    if (!pairs.empty() && (reads_one || all(refuses, &Mirrored::upper))) {
      for (const auto [upper, lower] : pairs) mirror[offset + lower] = offset + upper;
      matrices += (matrices.empty() ? "" : ", ") + name;
    }
    offset += shape.size();
  }
  const auto is_in_doubt = [&](int row) {
    return comparison.doubt(row, every_mode) >= Comparison::disputed || refuses(comparison, row);
  };
  bool in_doubt = false;
  for (int row = 0; row < subject.inputs() && !matrices.empty(); ++row)
    in_doubt = in_doubt || is_in_doubt(row);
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
