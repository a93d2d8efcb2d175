// Batches of sequences: a mask of the real tokens, and the ids or labels that are padded under it.
#include <algorithm>

#include "generate/domain.h"

namespace jacfuzz {
namespace {

// Each row has at least one real token, and its padding at one end.
class PaddingMask final : public ArgumentDomain {
 public:
  PaddingMask(bool on_the_left, double pad) : on_the_left_(on_the_left) { filler = pad; }

  Tensor draw(const Setting& /*setting*/, DType dtype, const Shape& shape, Draw& d) const override {
    Tensor tensor{dtype, shape, std::vector<double>(shape.size())};
    const bool unpadded = d.chance(0.15);
    for (const std::span row : rows_of(tensor)) {
      const int full = static_cast<int>(row.size());
      const int any = d.between(1, full);
      mark(row, unpadded ? full : d.pick({full, 1, any, any}));
    }
    return tensor;
  }

  void repair(const Setting& /*setting*/, Tensor& tensor) const override {
    for (const std::span row : rows_of(tensor))
      mark(row, std::max<std::size_t>(1, row.size() - std::ranges::count(row, filler)));
  }

 private:
  void mark(std::span<double> row, std::size_t length) const {
    const double pad = filler.value_or(0);
    std::ranges::fill(row, pad);
    std::ranges::fill(on_the_left_ ? row.last(length) : row.first(length), 1 - pad);
  }

  bool on_the_left_;
};

// The filler stands wherever the partner says that there is no token. The partner is a mask, or has
// the length of each row. Labels may have the filler elsewhere too.
class Tokens final : public ArgumentDomain {
 public:
  explicit Tokens(bool are_labels) : are_labels_(are_labels) {}

  Tensor draw(const Setting& setting, DType dtype, const Shape& shape, Draw& d) const override {
    Tensor tensor = ArgumentDomain::draw(setting, dtype, shape, d);
    for (const std::span row : rows_of(tensor)) {
      // None is ignored, or all, a prompt, a tail, or some anywhere.
      const bool all = are_labels_ && tensor.shape.rank() > 1 && d.chance(0.25);
      // A run has few long rows, so each keeps many labels, and ignores some anywhere too.
      const bool is_long = row.size() > 32;
      const int part = all ? static_cast<int>(row.size()) : d.below(row.size()) / (is_long ? 4 : 1);
      const int kind = are_labels_ ? d.between(0, 4) : 0;
      const bool anywhere = kind > 2 || (kind > 0 && is_long);
      for (int k = 0; k < std::ssize(row); ++k) {
        const bool at_an_end =
            (kind == 1 && k < part) || (kind == 2 && std::ssize(row) - 1 - k < part);
        if (at_an_end || (anywhere && d.chance(0.3))) row[k] = filler.value_or(0);
      }
    }
    return tensor;
  }

  void repair(const Setting& setting, Tensor& tensor) const override {
    for (int k = 0; k < std::ssize(tensor.data); ++k) {
      double& x = tensor.data[k];
      if (is_padding(setting, tensor.shape, k)) {
        x = filler.value_or(0);
      } else if (!are_labels_ || x != filler) {
        x = std::clamp(x, setting.range.low, setting.range.high);
      }
    }
  }

 private:
  static bool is_padding(const Setting& setting, const Shape& shape, int position) {
    const Tensor* partner = setting.partner;
    if (partner == nullptr) return false;
    if (partner->shape == shape) return partner->data[position] == setting.partner_filler;
    return shape.rank() > 0 && partner->shape == shape.without(shape.rank() - 1) &&
           position % shape.back() >= partner->data[position / shape.back()];
  }

  bool are_labels_;
};

}  // namespace

std::shared_ptr<ArgumentDomain> read_padding(Clause& clause, Signature::Parameter& p) {
  if (const bool left = clause.accept_word("left_padded");
      left || clause.accept_word("right_padded")) {
    const double pad = clause.accept_word("with") ? clause.whole_number() : 0;
    clause.require(p.kind != Signature::Kind::real && !p.has_range && (pad == 0 || pad == 1),
                   "a padding mask is a bool or an int without a range, and is padded with 0 or 1");
    return std::make_shared<PaddingMask>(left, pad);
  }
  const bool are_labels = clause.accept_word("ignoring");
  if (!are_labels && !clause.accept_word("padded")) return nullptr;
  clause.require(p.kind == Signature::Kind::integer, "only an int can be padded or ignored");
  clause.require(are_labels || clause.accept_word("with"), "expected 'padded with 0 under mask'");
  auto tokens = std::make_shared<Tokens>(are_labels);
  tokens->filler = clause.whole_number();
  if (clause.accept_word("under"))
    tokens->partner = clause.word("the name of a mask or of lengths");
  clause.require(are_labels || !tokens->partner.empty(), "expected 'padded with 0 under mask'");
  return tokens;
}

}  // namespace jacfuzz
