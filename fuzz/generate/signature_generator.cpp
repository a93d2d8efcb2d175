#include "generate/signature_generator.h"

#include <algorithm>
#include <cmath>

#include "case/limits.h"

namespace jacfuzz {
namespace {

using Kind = Signature::Kind;
using Parameter = Signature::Parameter;
using Sizes = std::vector<int>;

constexpr int unbounded_integers = 4;  // An int without a range lies within this of zero.
constexpr int max_batch = 3;
constexpr int most_reuses = 32;
constexpr int max_size_floor = 1 << 20;

class SignatureGenerator final : public Generator {
 public:
  SignatureGenerator(Signature signature, SignatureOptions options)
      : signature_(std::move(signature)), options_(std::move(options)) {
    require(!options_.dtypes.empty() && std::ranges::all_of(options_.dtypes, is_float),
            "dtypes must list at least one of f16, bf16, f32 and f64");
    require(options_.min_size >= 0 && options_.min_size <= max_size_floor,
            "min_size must be from 0 to about a million");
    require(options_.order >= 1 && options_.order <= max_order, "order must be 1, 2 or 3");
    find_size_floors();
  }

  Case draw(Random& random) override {
    if (!options_.reuse_shapes) return draw_anew(random);
    // The first shapes change soonest, so that a short run sees several.
    if (reuses_left_-- > 0) return with_new_values(latest_, random);
    reuses_left_ = std::min(2 * ++shapes_drawn_, most_reuses);
    return latest_ = draw_anew(random);
  }

  // Keeps the shapes, and draws one input, or one of its elements, anew.
  Case mutate(const Case& c, Random& random) override {
    const std::optional<Sizes> sizes = sizes_of(c);
    if (!sizes) return draw(random);
    Case next = c;
    const int chosen = random.below(signature_.parameters.size());
    Tensor& tensor = next.find_input(c.program[0].args[chosen])->tensor;
    Draw d(random.bits(), is_float(tensor.dtype) ? tensor.dtype : DType::f64);
    Tensor fresh = draw_tensor(d, signature_.parameters[chosen], tensor.shape, *sizes);
    if (fresh.data.empty() || d.chance(0.5)) {
      tensor.data = std::move(fresh.data);
    } else {
      tensor.data[d.below(tensor.data.size())] = fresh.data[0];
    }
    next.probe_seed = static_cast<std::uint32_t>(d.bits());
    return next;
  }

  bool admits(const Case& c) const override {
    const std::optional<Sizes> sizes = sizes_of(c);
    if (!sizes || c.order > options_.order) return false;
    if (!options_.vmap && (!c.vmap.empty() || c.batched_seeds)) return false;
    std::optional<DType> shared;
    for (std::size_t i = 0; i < signature_.parameters.size(); ++i) {
      const Parameter& p = signature_.parameters[i];
      const Tensor& tensor = c.find_input(c.program[0].args[i])->tensor;
      if (p.kind == Kind::real && !p.dtype && !shared) shared = tensor.dtype;
      const DType unstated =
          p.kind == Kind::real ? shared.value_or(DType::f64) : options_.integer_dtype;
      const Domain domain = domain_of(p, *sizes);
      const auto inside = [&](double x) { return x >= domain.low && x <= domain.high; };
      if (tensor.dtype != p.dtype.value_or(unstated) || !std::ranges::all_of(tensor.data, inside)) {
        return false;
      }
    }
    return !shared || std::ranges::count(options_.dtypes, *shared) > 0;
  }

 private:
  Case draw_anew(Random& random) const {
    Draw d(random.bits(), random.pick(options_.dtypes));
    const DType dtype = d.dtype;
    const Sizes sizes = draw_sizes(d);
    const bool laid_out = options_.layouts && d.chance(0.25);
    const int batch = options_.vmap && d.chance(0.3) ? d.between(1, max_batch) : 0;
    const int surely_mapped = d.below(signature_.parameters.size());

    Case c;
    c.program.push_back({.out = {result_name()}, .op = std::string(call_op)});
    for (const Parameter& p : signature_.parameters) {
      Shape shape = shape_of(p, sizes);
      if (batch > 0 && (std::ssize(c.inputs) == surely_mapped || d.chance(0.6))) {
        c.vmap.emplace_back(p.name, d.chance(0.7) ? 0 : d.between(0, shape.rank()));
        shape = shape.inserted(c.vmap.back().second, batch);
      }
      d.dtype = p.kind == Kind::real ? p.dtype.value_or(dtype) : dtype;
      c.inputs.push_back({p.name, draw_tensor(d, p, shape, sizes), draw_layout(d, laid_out)});
      c.program[0].args.push_back(p.name);
      if (p.kind == Kind::real) c.wrt.push_back(p.name);
    }
    for (bool drop = d.chance(0.25); drop && c.wrt.size() > 1; drop = d.chance(0.5)) {
      c.wrt.erase(c.wrt.begin() + d.below(c.wrt.size()));
    }
    c.order = options_.order;  // The oracle takes in the lower orders on its way.
    c.batched_seeds = options_.vmap && batch == 0 && d.chance(0.2);
    c.probe_seed = static_cast<std::uint32_t>(d.bits());
    c.seed_layout = draw_layout(d, options_.layouts && d.chance(0.3));
    c.tolerance = options_.tolerance;
    return c;
  }

  Case with_new_values(Case c, Random& random) const {
    const Sizes sizes = sizes_of(c).value_or(floors_);
    Draw d(random.bits(), DType::f64);
    for (std::size_t i = 0; i < c.inputs.size(); ++i) {
      Tensor& tensor = c.inputs[i].tensor;
      if (is_float(tensor.dtype)) d.dtype = tensor.dtype;
      tensor.data = draw_tensor(d, signature_.parameters[i], tensor.shape, sizes).data;
    }
    c.probe_seed = static_cast<std::uint32_t>(d.bits());
    return c;
  }

  // Sets floors_ to small sizes that fit, such as n = 4 for float[n-4].
  void find_size_floors() {
    Random random(0);
    floors_.assign(signature_.sizes.size(), options_.min_size);
    for (int span = 1; span <= max_size_floor && !fits(floors_); span *= 2) {
      for (int tries = 0; tries < 64 && !fits(floors_); ++tries) {
        for (int& size : floors_) size = options_.min_size + random.between(0, span);
      }
    }
    require(fits(floors_),
            "no sizes fit the signature: a range is always empty, or the inputs are too large");
    for (int& size : floors_) {
      while (size >= options_.min_size && fits(floors_)) --size;
      ++size;
    }
  }

  Sizes draw_sizes(Draw& d) const {
    // Draw seldom gives 0, but whoever allows it wants it tried.
    const bool empty = options_.min_size == 0 && d.chance(0.1);
    Sizes sizes = floors_;
    for (int tries = 0; tries < 20; ++tries) {
      for (std::size_t i = 0; i < sizes.size(); ++i) {
        sizes[i] = empty && d.chance(0.5) ? 0 : std::max(floors_[i], 1) - 1 + d.size(1);
      }
      if (fits(sizes)) return sizes;
    }
    return floors_;
  }

  bool fits(const Sizes& sizes) const {
    double total = 0;
    for (const Parameter& p : signature_.parameters) {
      double count = 1;
      for (const Signature::Term& term : p.shape) {
        const double length = term.value(sizes);
        const int least = term.size < 0 ? 0 : std::min(options_.min_size, 1);
        if (length < least || length > max_case_elements) return false;
        count *= length;
      }
      const Domain domain = domain_of(p, sizes);
      const bool too_wide = p.kind == Kind::integer && std::isfinite(domain.high) &&
                            std::max(-domain.low, domain.high) > 1e9;
      if (count > 0 && (domain.low > domain.high || too_wide)) return false;
      total += count;
    }
    return total * (options_.vmap ? max_batch : 1) <= max_case_elements;
  }

  // The named sizes that give the case's shapes, if any do.
  std::optional<Sizes> sizes_of(const Case& c) const {
    if (c.program.size() != 1 || c.program[0].op != call_op ||
        c.program[0].args.size() != signature_.parameters.size()) {
      return std::nullopt;
    }
    Sizes sizes(signature_.sizes.size(), -1);
    for (std::size_t i = 0; i < signature_.parameters.size(); ++i) {
      const Input* input = c.find_input(c.program[0].args[i]);
      if (input == nullptr) return std::nullopt;
      Shape shape = input->tensor.shape;
      if (const auto axis = c.mapped_axis(input->name)) shape = shape.without(*axis);
      if (!match(signature_.parameters[i], shape, sizes)) return std::nullopt;
    }
    return fits(sizes) ? std::optional(sizes) : std::nullopt;
  }

  // Fills in the sizes that are still negative.
  bool match(const Parameter& p, const Shape& shape, Sizes& sizes) const {
    if (shape.rank() != std::ssize(p.shape)) return false;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const Signature::Term& term = p.shape[axis];
      if (term.size >= 0 && sizes[term.size] < 0) {
        sizes[term.size] = static_cast<int>((shape[axis] - term.offset) / term.factor);
        if (sizes[term.size] < options_.min_size) return false;
      }
      if (term.value(sizes) != shape[axis]) return false;
    }
    return true;
  }

  static Shape shape_of(const Parameter& p, const Sizes& sizes) {
    Shape shape;
    for (const Signature::Term& term : p.shape)
      shape.push_back(static_cast<int>(term.value(sizes)));
    return shape;
  }

  static Domain domain_of(const Parameter& p, const Sizes& sizes) {
    return {p.low.value(sizes), p.high.value(sizes)};
  }

  Tensor draw_tensor(Draw& d, const Parameter& p, const Shape& shape, const Sizes& sizes) const {
    const Domain domain = domain_of(p, sizes);
    if (p.kind == Kind::boolean) return d.mask(shape);
    if (p.kind == Kind::real)
      return shape.size() == 0 ? Tensor{d.dtype, shape} : d.reals(shape, domain);
    const auto bound = [](double stated, int otherwise) {
      return std::abs(stated) <= 1e9 ? static_cast<int>(stated) : otherwise;
    };
    Tensor tensor = d.integers(shape, bound(domain.low, -unbounded_integers),
                               bound(domain.high, unbounded_integers));
    tensor.dtype = p.dtype.value_or(options_.integer_dtype);
    return tensor;
  }

  static Layout draw_layout(Draw& d, bool varied) {
    return varied ? d.pick({Layout::transposed, Layout::transposed, Layout::strided})
                  : Layout::contiguous;
  }

  std::string result_name() const {
    std::string name = "out";
    while (std::ranges::count(signature_.parameters, name, &Parameter::name) > 0) name += '_';
    return name;
  }

  Signature signature_;
  SignatureOptions options_;
  Sizes floors_;
  Case latest_;
  int shapes_drawn_ = 0;
  int reuses_left_ = 0;
};

}  // namespace

std::unique_ptr<Generator> make_signature_generator(Signature signature, SignatureOptions options) {
  return std::make_unique<SignatureGenerator>(std::move(signature), std::move(options));
}

}  // namespace jacfuzz
