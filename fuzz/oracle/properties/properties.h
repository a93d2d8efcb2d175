// What the oracle asks of a derivative. Each property has a source file of its own.
#pragma once

#include "oracle/measure/choice.h"
#include "oracle/measure/comparison.h"
#include "oracle/properties/combine.h"

namespace jacfuzz {

// A report holds no Jacobian with more entries than this, and none is taken whole.
inline constexpr int max_jacobian_entries = 10000;
// A Jacobian with a longer side is checked along directions, and narrowed down where that fails.
inline constexpr int longest_whole_side = 128;
// The same in a search, which has many cases to check.
inline constexpr int longest_side_in_a_search = 24;

// Each mode gives the Jacobian that the reference shows.
Judgement judge_jacobian(const Subject& subject, int longest_side = longest_side_in_a_search,
                         RoundingSearch search = RoundingSearch::always);
// The same along a random direction. What that leaves open has a `suspicion`.
Judgement screen_jacobian(const Subject& subject, RoundingSearch search, bool widens_rules = true);
// The same for a block, entry by entry.
Judgement judge_entries(const Reference& reference, Block block);
// A function that reads one triangle of a symmetric matrix need only be right along symmetric
// directions. Empty unless the estimates show such a matrix.
std::optional<Judgement> judge_symmetric_directions(const Comparison& comparison);
// An empty Jacobian has no entry to get wrong, but a mode can still raise, or give more than zeros.
Judgement judge_empty(const Subject& subject);
// Where finite differences cannot judge an op, its modes must at least be finite and agree.
Judgement judge_agreement(const Subject& subject);

// Each mode answers for a block of the Jacobian, and leaves the function's value alone.
struct Answers {
  std::array<std::optional<Matrix>, 2> claims;  // By mode.
  std::vector<Judgement> exceptions;            // Each may yet be excused.
  Judgement failures;                           // All other reasons why a mode has no claim.

  std::optional<Matrix>& operator[](Mode mode) { return claims[static_cast<int>(mode)]; }
  bool any() const { return claims[0] || claims[1] || !exceptions.empty(); }
};
Answers ask_modes(const Subject& subject, const Block& block);

// A rule that is right on unit vectors is also linear in its direction.
Judgement judge_linearity(const Comparison& comparison, Mode mode);
// At a kink a mode may choose its slope. But it is finite if the slopes around are bounded, and it
// is right when tied inputs move together.
Judgement judge_kink(const Comparison& comparison);
// For a mode that has given two grossly different answers to one query, as after a race. The
// finding is `flaky` unless that is seen again.
Judgement judge_intermittent(const Subject& subject, Mode mode);
// Beside a removable singularity a first derivative is often noise, and so no reference for the
// second. That is therefore also held against second differences of the function itself.
Judgement judge_curvature(const Subject& subject);
// Code for rotations takes a branch of its own near the identity, where its formula divides zero by
// zero. That branch has the slope of the formula around it. Elsewhere a dead zone may be intended.
Judgement judge_branch_at_identity(const Subject& subject);

// However autograd calls a backward pass, it gives the same gradient and leaves the rest alone.
Judgement judge_conventions(const Subject& subject, const TargetTraits& traits);
// Uninitialised memory makes every other check fail at random, so this check runs first and names
// the cause.
Judgement judge_uninitialised_memory(const Subject& subject);

// The target's vmap gives what a loop gives, if that is right.
using JudgeOrders = std::function<Judgement(Function& function, const Case& c)>;
Judgement judge_mapped(Target& target, const Case& c, const JudgeOrders& judge_orders);
// The same for batches of directions, where the answers to single ones are right.
Judgement judge_batched_directions(const Subject& subject);

}  // namespace jacfuzz
