// Rows that are in order, such as times or lengths, and integers that all differ.
#include <algorithm>
#include <cmath>
#include <set>

#include "generate/domain.h"

namespace jacfuzz {
namespace {

class Ordered final : public ArgumentDomain {
 public:
  Ordered(bool descends, bool strict) : descends_(descends), strict_(strict) {}

  void repair(const Setting& setting, Tensor& tensor) const override {
    for (const std::span row : rows_of(tensor)) {
      std::ranges::sort(row);
      if (strict_ && std::ranges::adjacent_find(row) != row.end())
        spread(row, tensor.dtype, setting.range);
      if (descends_) std::ranges::reverse(row);
    }
  }

 private:
  // Even steps, over the part of the range that is nearest to 0.
  static void spread(std::span<double> row, DType dtype, const Domain& range) {
    const double low = std::max(range.low, std::min(-2.0, range.high - 4));
    const double step = std::min(range.high - low, 4.0) / static_cast<double>(row.size());
    for (std::size_t k = 0; k < row.size(); ++k)
      row[k] = round_to(dtype, low + step * (static_cast<double>(k) + 0.5));
  }

  bool descends_;
  bool strict_;
};

class Unique final : public ArgumentDomain {
 public:
  void repair(const Setting& setting, Tensor& tensor) const override {
    const auto& [low, high, structured] = setting.range;
    std::set<double> taken;
    for (double& x : tensor.data) {
      while (static_cast<double>(taken.size()) <= high - low && !taken.insert(x).second)
        x = x < high ? x + 1 : low;
    }
  }
  bool has_room(const Domain& range, const Shape& shape) const override {
    return range.high - range.low + 1 >= shape.size();
  }
};

}  // namespace

std::shared_ptr<ArgumentDomain> read_order(Clause& clause, Signature::Parameter& p) {
  if (clause.accept_word("unique")) {
    clause.require(p.kind == Signature::Kind::integer, "only an int can be unique");
    return std::make_shared<Unique>();
  }
  const bool sorted = clause.accept_word("sorted");
  const bool descends = !sorted && clause.accept_word("descending");
  if (!sorted && !descends && !clause.accept_word("ascending")) return nullptr;
  clause.require(!p.role.complex, "a complex tensor can only be unit");
  return std::make_shared<Ordered>(descends, !sorted && p.kind == Signature::Kind::real);
}

}  // namespace jacfuzz
