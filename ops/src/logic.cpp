// Comparisons, logic, selection and conversion. Any number but 0 counts as true.
#include "families.h"
#include "pointwise.h"

namespace jacfuzz {
namespace {

template <std::size_t Arity, class Test>
Op predicate(const char* name, Test test,
             std::source_location where = std::source_location::current()) {
  return pointwise<Arity>(
      {.name = name, .takes_integers = true, .gives_bools = true, .kind = plain, .where = where},
      [test](const auto&... x) { return test(x...) ? 1.0 : 0.0; }, flat);
}

Sample draw_one_mask(Draw& draw) { return {{draw.mask(draw.shape())}}; }

Sample draw_two_masks(Draw& draw) {
  Sample sample = draw_one_mask(draw);
  sample.args.push_back(draw.mask(draw.broadcastable(sample.args[0].shape)));
  return sample;
}

const Op less_op = predicate<2>("less", std::less<>());
const Op less_equal_op = predicate<2>("less_equal", std::less_equal<>());
const Op greater_op = predicate<2>("greater", std::greater<>());
const Op greater_equal_op = predicate<2>("greater_equal", std::greater_equal<>());
const Op equal_op = predicate<2>("equal", std::equal_to<>());
const Op not_equal_op = predicate<2>("not_equal", std::not_equal_to<>());

const Op logical_not_op =
    drawn_by(draw_one_mask, predicate<1>("logical_not", [](const auto& x) { return x == 0; }));
const Op logical_and_op = drawn_by(
    draw_two_masks,
    predicate<2>("logical_and", [](const auto& a, const auto& b) { return a != 0 && b != 0; }));
const Op logical_or_op = drawn_by(
    draw_two_masks,
    predicate<2>("logical_or", [](const auto& a, const auto& b) { return a != 0 || b != 0; }));

Sample draw_where(Draw& draw) {
  Sample sample = draw_elementwise(draw, {{}, {}});
  const Shape shape = broadcast_shapes(sample.args[0].shape, sample.args[1].shape);
  sample.args.insert(sample.args.begin(), draw.mask(draw.broadcastable(shape)));
  return sample;
}

void align_branches(Arrays& args) {
  const DType dtype = promote(args[1].dtype(), args[2].dtype());
  const Shape shape =
      broadcast_shapes(args[0].shape(), broadcast_shapes(args[1].shape(), args[2].shape()));
  for (int k = 0; k < args.size(); ++k) {
    args[k] = stretched(converted(args[k], k == 0 ? DType::boolean : dtype), shape);
  }
}

const Op where_op{.name = "where",
                  .args = {"condition", "x1", "x2"},
                  .draw = draw_where,
                  .prepare = align_branches,
                  .value = [](const Call& call) -> Arrays {
                    return compute_elements<3>(
                        call[1].dtype(), aligned_shape(call.args), call.args,
                        [](const auto& condition, const auto& a, const auto& b) {
                          return condition != 0 ? a : b;
                        });
                  },
                  .jvp = [](const Call& call, const Arrays& tangents) -> Arrays {
                    if (!tangents[1]) return where(call[0], 0, tangents[2]);
                    return tangents[2] ? where(call[0], tangents[1], tangents[2])
                                       : where(call[0], tangents[1], 0);
                  },
                  .vjp = [](const Call& call, const Arrays& cotangents) -> Arrays {
                    return {Array(), call.wants(1) ? where(call[0], cotangents[0], 0) : Array(),
                            call.wants(2) ? where(call[0], 0, cotangents[0]) : Array()};
                  }};

// Between floats the slope is 1. An integer or bool result has no derivative.
const Op astype_op{
    .name = "astype",
    .args = {"x"},
    .attrs = {"dtype", "copy"},
    .draw = [](Draw& draw) -> Sample {
      return {{draw.reals(draw.shape())}, {{"dtype", std::string(name(draw.pick(float_dtypes)))}}};
    },
    .value = [](const Call& call) -> Arrays {
      const std::optional<DType> dtype = parse_dtype(call.attrs.text("dtype", ""));
      if (!dtype) {
        throw BadInput("attribute \"dtype\" must be f16, bf16, f32, f64, i32, i64 or bool");
      }
      return converted(call[0], *dtype);
    }};

}  // namespace

Array operator<(Array a, Array b) { return apply(less_op, {a, b})[0]; }
Array operator<=(Array a, Array b) { return apply(less_equal_op, {a, b})[0]; }
Array operator>(Array a, Array b) { return apply(greater_op, {a, b})[0]; }
Array operator>=(Array a, Array b) { return apply(greater_equal_op, {a, b})[0]; }
Array equal(Array a, Array b) { return apply(equal_op, {a, b})[0]; }
Array logical_not(Array x) { return apply(logical_not_op, x)[0]; }
Array operator&(Array a, Array b) { return apply(logical_and_op, {a, b})[0]; }
Array operator|(Array a, Array b) { return apply(logical_or_op, {a, b})[0]; }
Array where(Array condition, Array a, Array b) { return apply(where_op, {condition, a, b})[0]; }

void add_logic(Catalogue& catalogue) {
  catalogue.add("logic", {&less_op, &less_equal_op, &greater_op, &greater_equal_op, &equal_op,
                          &not_equal_op, &logical_not_op, &logical_and_op, &logical_or_op});
  catalogue.add("elementwise", {&where_op, &astype_op});
}

}  // namespace jacfuzz
