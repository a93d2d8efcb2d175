// Control flow, and the ops that change how a derivative is taken.
#include <cmath>

#include "families.h"
#include "jacfuzz/elementwise.h"
#include "jacfuzz/kernel.h"
#include "jacfuzz/transforms.h"

namespace jacfuzz {
namespace {

Sample draw_operands(Draw& draw) {
  const Shape shape = draw.shape(0, 3, 1);
  Sample sample{{draw.reals(shape)}};
  if (draw.chance(0.3)) sample.args.push_back(draw.reals(shape));
  return sample;
}

Array as_predicate(const Arrays& arrays) {
  require(arrays.size() == 1 && arrays[0].dtype() == DType::boolean && arrays[0].size() == 1,
          "a condition must be one bool");
  return reshaped(arrays[0], {});
}

// Runs `body` on zeros unless it is `taken`. The guard selects, in every mode and order, so a NaN
// in a branch that is not taken reaches neither a value nor a derivative.
Arrays guarded(const ArrayFunction& body, Array taken, Arrays operands) {
  for (Array& operand : operands) {
    if (is_float(operand.dtype())) operand = where(taken, operand, 0.0);
  }
  return body(operands);
}

Arrays select(Array condition, Arrays chosen, const Arrays& otherwise) {
  require(chosen.size() == otherwise.size(), "the branches give different numbers of results");
  for (int i = 0; i < chosen.size(); ++i) {
    require(chosen[i].shape() == otherwise[i].shape(), "the branches give different shapes");
    chosen[i] = where(condition, chosen[i], otherwise[i]);
  }
  return chosen;
}

// bodies[0] of the operands if `pred` holds, and otherwise bodies[1].
const Op cond_op{.name = "cond",
                 .args = {"pred", "operands..."},
                 .bodies = {BodyKind::map, BodyKind::map},
                 .draw =
                     [](Draw& draw) {
                       Sample sample = draw_operands(draw);
                       sample.args.insert(sample.args.begin(), draw.mask({}));
                       return sample;
                     },
                 .value =
                     [](const Call& call) {
                       const Array pred = as_predicate(call[0]);
                       const Arrays operands = call.args.slice(1, call.args.size());
                       const Arrays first = guarded(call.bodies[0], pred, operands);
                       const Arrays second = guarded(call.bodies[1], logical_not(pred), operands);
                       return select(pred, first, second);
                     }};

// Applies bodies[1] to the state while bodies[0] holds for it, at most `max_iterations` times.
// The trip count follows the data; the bound lets one trace serve every point and vmap item.
const Op while_loop_op{
    .name = "while_loop",
    .args = {"state..."},
    .attrs = {"max_iterations"},
    .bodies = {BodyKind::predicate, BodyKind::map},
    .draw =
        [](Draw& draw) {
          Sample sample = draw_operands(draw);
          sample.attrs.set("max_iterations", std::int64_t{draw.between(1, 4)});
          return sample;
        },
    .value =
        [](const Call& call) {
          const int bound = call.attrs.integer("max_iterations", 32);
          require(bound >= 0 && bound <= 1000, "max_iterations must be from 0 to 1000");
          Arrays state = call.args;
          for (int trip = 0; trip < bound; ++trip) {
            const Array running = as_predicate(call.bodies[0](state));
            state = select(running, guarded(call.bodies[1], running, state), state);
          }
          return state;
        }};

// The body, of which the derivatives keep no intermediate: both rules compute it again.
const Op checkpoint_op{.name = "checkpoint",
                       .args = {"operands..."},
                       .bodies = {BodyKind::map},
                       .draw = draw_operands,
                       .value = [](const Call& call) { return call.bodies[0](call.args); },
                       .jvp =
                           [](const Call& call, const Arrays& tangents) {
                             return jvp(call.bodies[0], call.args, tangents).derivatives;
                           },
                       .vjp =
                           [](const Call& call, const Arrays& cotangents) {
                             return vjp(call.bodies[0], call.args, cotangents).derivatives;
                           }};

Sample draw_one(Draw& draw) { return {{draw.reals(draw.shape())}}; }

// x as a constant. Finite differences hold its value fixed, and so agree that the derivative is 0.
const Op stop_gradient_op{.name = "stop_gradient",
                          .args = {"x"},
                          .draw = draw_one,
                          .value = [](const Call& call) -> Arrays {
                            return compute_elements<1>(
                                call[0].dtype(), call[0].shape(), call.args,
                                [](const auto& x) { return x; }, Kernel::Kind::held);
                          },
                          .jvp = no_derivative,
                          .vjp = no_derivative};

Arrays times_cosine(const Call& call, const Arrays& vectors) { return vectors[0] * cos(call[0]); }

// sin, computed by host code that the engine cannot see, with a custom gradient.
const Op callback_sin_op{
    .name = "callback_sin",
    .args = {"x"},
    .draw = draw_one,
    .value = [](const Call& call) -> Arrays {
      require(is_float(call[0].dtype()), "x must be a float");
      const auto host_sin = [](auto in, std::span<double> out) {
        std::ranges::transform(in[0], out.begin(), [](double x) { return std::sin(x); });
      };
      return host_callback(host_sin, call[0].dtype(), call[0].shape(), call.args);
    },
    .jvp = times_cosine,
    .vjp = times_cosine};

}  // namespace

void add_control(Catalogue& catalogue) {
  catalogue.add("control",
                {&cond_op, &while_loop_op, &checkpoint_op, &stop_gradient_op, &callback_sin_op});
}

}  // namespace jacfuzz
