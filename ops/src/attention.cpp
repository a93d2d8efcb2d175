// Scaled dot-product attention: softmax(query key^T * scale) value, over the last two axes.
//
// A bool mask keeps the entries where it is true, a float mask is added to the scores, and
// is_causal hides the keys after each query's own position. A row without any key gives 0.
#include "families.h"
#include "matrices.h"

namespace jacfuzz {
namespace {

Sample draw_attention(Draw& draw) {
  Shape query = draw.shape(2);
  if (query.size() > 12) query = {std::min(query[0], 3), std::min(query.back(), 3)};
  const Shape batch = query.slice(0, query.rank() - 2);
  const Shape shared = draw.chance(0.7) ? batch : draw.broadcastable(batch);
  const int keys = batch.size() > 2 ? draw.between(1, 2) : draw.size(1);
  Sample sample{{draw.reals(query), draw.reals(shared + Shape{keys, query.back()}),
                 draw.reals(shared + Shape{keys, draw.between(1, 2)})}};
  if (draw.chance(0.55)) {
    const Shape mask = draw.broadcastable(batch) + Shape{query[query.rank() - 2], keys};
    sample.args.push_back(draw.chance(0.7) ? draw.mask(mask) : draw.reals(mask));
  }
  if (draw.chance(0.3)) sample.attrs.set("is_causal", true);
  if (draw.chance(0.3)) sample.attrs.set("scale", draw.pick({1.0, 0.25, 2.0, -0.5}));
  return sample;
}

Arrays attention_value(const Call& call) {
  const int width = column_count(call[0]);
  require(column_count(call[1]) == width, "query and key need the same last axis");
  require(row_count(call[1]) == row_count(call[2]), "key and value need the same number of rows");
  Array scores = converted(times_transposed(call[0], call[1]), DType::extended);
  scores = call.attrs.has("scale") ? scores * call.attrs.real("scale", 1)
                                   : scores / sqrt(literal(scores, std::max(width, 1)));
  Array visible = call.args.size() > 3 ? call[3] : Array();
  if (visible && visible.dtype() != DType::boolean) {
    require(is_float(visible.dtype()), "mask must be bool or float");
    visible = logical_not(equal(call[3], -HUGE_VAL));
    scores = scores + where(visible, call[3], 0);
  }
  if (call.attrs.flag("is_causal", false)) {
    const Array past = tril(full(scores, {row_count(scores), column_count(scores)}, 1)) > 0;
    visible = visible ? visible & past : past;
  }
  return matmul(visible ? masked_softmax(scores, visible) : softmax(scores), call[2]);
}

const Op attention_op{.name = "attention",
                      .args = {"query", "key", "value", "mask?"},
                      .attrs = {"is_causal", "scale"},
                      .draw = draw_attention,
                      .extended = true,
                      .value = attention_value};

}  // namespace

void add_attention(Catalogue& catalogue) { catalogue.add("nn", attention_op); }

}  // namespace jacfuzz
