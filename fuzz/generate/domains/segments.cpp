// A packed axis that is cut into segments. The upper bound of the range is the axis's length.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "generate/domain.h"

namespace jacfuzz {
namespace {

class Segments final : public ArgumentDomain {
 public:
  // Each segment's length, or its start, or the starts and then the end.
  enum Form : std::uint8_t { adding_up, starts, offsets };

  Segments(Form form, double longest) : form_(form), longest_(longest) {}

  Tensor draw(const Setting& setting, DType dtype, const Shape& shape, Draw& d) const override {
    Tensor tensor{dtype, shape, std::vector<double>(shape.size())};
    const double mean = setting.range.high / std::max(1, count(shape));
    const bool even = d.chance(0.2);
    std::vector<double> lengths(count(shape));
    for (double& length : lengths) {
      const double any = d.uniform(0, 2 * mean);
      length = std::round(even ? mean : d.pick({0.0, 1.0, any, any, any}));
    }
    store(setting.range, lengths, tensor);
    return tensor;
  }

  void repair(const Setting& setting, Tensor& tensor) const override {
    std::vector<double> lengths = tensor.data;
    if (form_ == starts) lengths.push_back(setting.range.high);
    if (form_ != adding_up && !lengths.empty()) {
      std::adjacent_difference(lengths.begin(), lengths.end(), lengths.begin());
      lengths.erase(lengths.begin());
    }
    store(setting.range, lengths, tensor);
  }

  bool has_room(const Domain& range, const Shape& shape) const override {
    return count(shape) > 0 && count(shape) * shortest(range) <= range.high &&
           count(shape) * longest_ >= range.high;
  }

 private:
  int count(const Shape& shape) const { return shape[0] - (form_ == offsets ? 1 : 0); }
  double shortest(const Domain& range) const { return form_ == adding_up ? range.low : 0; }

  // The last segments take up what is missing or too much.
  void store(const Domain& range, std::vector<double> lengths, Tensor& tensor) const {
    for (double& length : lengths) length = std::clamp(length, shortest(range), longest_);
    double missing = range.high - std::reduce(lengths.begin(), lengths.end());
    for (auto length = lengths.rbegin(); length != lengths.rend(); ++length) {
      const double changed = std::clamp(*length + missing, shortest(range), longest_);
      missing -= changed - std::exchange(*length, changed);
    }
    if (form_ != adding_up) {
      lengths.resize(tensor.data.size());
      std::exclusive_scan(lengths.begin(), lengths.end(), lengths.begin(), 0.0);
    }
    tensor.data = std::move(lengths);
  }

  Form form_;
  double longest_;
};

}  // namespace

std::shared_ptr<ArgumentDomain> read_segments(Clause& clause, Signature::Parameter& p) {
  for (const auto& [word, form] : {std::pair("adding_up", Segments::adding_up),
                                   {"starts", Segments::starts},
                                   {"offsets", Segments::offsets}}) {
    if (!clause.accept_word(word)) continue;
    const double longest = clause.accept_word("within") ? clause.whole_number() : INFINITY;
    const Signature::Term& low = p.range.low;
    clause.require(
        p.kind == Signature::Kind::integer && p.shape.size() == 1 && ends_with_axes(p, 1) &&
            low.products.empty() && low.offset <= longest &&
            (form == Segments::adding_up ? low.offset >= 0 : low.offset == 0),
        "expected one axis and a range from 0, as in int[k] in 0..n " + std::string(word));
    return std::make_shared<Segments>(form, longest);
  }
  return nullptr;
}

}  // namespace jacfuzz
