// The sets that a target maps an input onto, so that only derivatives along them are judged.
#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <numbers>

#include "generate/domain.h"

namespace jacfuzz {
namespace {

using Vector = Eigen::VectorXd;

Vector any_direction(int length, Draw& d) {
  return Vector::NullaryExpr(length, [&] { return d.normal(); }).eval().normalized();
}

// Code switches to a series somewhere among these magnitudes.
double small_angle(Draw& d) { return d.uniform(1, 3) * std::pow(10.0, -d.between(1, 8)); }

// A quaternion has its real part first or last.
int position_of_the_real_part(int length, Draw& d) {
  return d.pick({0, length - 1, static_cast<int>(d.below(length))});
}

Vector hard_unit(int length, Draw& d) {
  const int position = position_of_the_real_part(length, d);
  const double sign = d.pick({1.0, -1.0});
  Vector x = any_direction(length, d);
  switch (d.below(7)) {
    case 0:
    case 1:
      return sign * Vector::Unit(length, position);
    case 2:
    case 3:
      return sign * Vector::Unit(length, position) + small_angle(d) * x;
    case 4:
      return x.cwiseSign();
    default:  // A half turn, or nearly one.
      if (length > 1) x[position] = d.chance(0.5) ? 0 : sign * small_angle(d);
      return x;
  }
}

Vector hard_probabilities(int length, Draw& d) {
  const int position = position_of_the_real_part(length, d);
  Vector p = any_direction(length, d).cwiseAbs();
  switch (d.below(5)) {
    case 0:
      return Vector::Unit(length, position);
    case 1:
      return Vector::Unit(length, position) + std::max(small_angle(d), 1e-4) * p;
    case 2:
      return Vector::Ones(length);
    default:
      if (length > 1) p[position] = d.chance(0.7) ? 0 : p[length - 1 - position];
      return p;
  }
}

// A turn in one plane. In three dimensions that is any rotation.
Eigen::MatrixXd turn(int n, bool hard, Draw& d) {
  using std::numbers::pi;
  if (n < 2) return Eigen::MatrixXd::Ones(n, n);
  const bool aligned = hard && d.chance(0.4);
  const int axis = d.below(n);
  const Vector u = aligned ? Vector::Unit(n, axis) : any_direction(n, d);
  Vector v = aligned ? Vector::Unit(n, (axis + 1) % n) : any_direction(n, d);
  v = (v - v.dot(u) * u).normalized();
  const double angle =
      hard ? d.pick({0.0, 0.0, small_angle(d), small_angle(d), pi / 2, pi, pi - small_angle(d)})
           : d.uniform(0, pi);
  const double sine = angle == pi ? 0 : std::sin(angle);
  const double cosine = angle == pi / 2 ? 0 : std::cos(angle);
  return Eigen::MatrixXd::Identity(n, n) + sine * (v * u.transpose() - u * v.transpose()) +
         (cosine - 1) * (u * u.transpose() + v * v.transpose());
}

Vector draw_point(Set set, int length, int side, bool hard, Domain domain, Draw& d) {
  if (set == Set::pose) {
    constexpr double usual_reach = 100;
    if (!std::isfinite(domain.high - domain.low)) domain = {-usual_reach, usual_reach};
    // It is stored transposed.
    Eigen::MatrixXd pose = Eigen::MatrixXd::Identity(side, side);
    pose.topLeftCorner(side - 1, side - 1) = turn(side - 1, hard, d);
    const bool moves = !hard || d.chance(0.6);
    for (int k = 0; moves && k + 1 < side; ++k) pose(side - 1, k) = d.real(domain);
    return pose.reshaped();
  }
  if (set == Set::unit)
    return (hard ? hard_unit(length, d) : any_direction(length, d)).normalized();
  if (set == Set::simplex) {
    const Vector p = hard ? hard_probabilities(length, d)
                          : Vector((any_direction(length, d) * std::sqrt(length)).array().exp());
    return p / p.sum();
  }
  Eigen::MatrixXd rotation = turn(side, hard, d);
  for (int more = 3; more < side && !hard; ++more) rotation *= turn(side, false, d);
  return rotation.reshaped();
}

class Bounded final : public ArgumentDomain {
 public:
  Tensor draw(const Setting& setting, DType dtype, const Shape& shape, Draw& d) const override {
    const Role role = setting.parameter.role;
    Tensor tensor{dtype, shape};
    const double hard_share = d.flavour == Flavour::ordinary ? 0 : d.pick({0.5, 1.0});
    while (std::ssize(tensor.data) < shape.size()) {
      const Vector point = draw_point(role.set, point_length(role, shape), shape.back(),
                                      d.chance(hard_share), setting.range, d);
      // Adding zero makes a plain zero of a negative one.
      for (const double x : point) tensor.data.push_back(round_to(dtype, x) + 0.0);
    }
    return tensor;
  }
  void repair(const Setting& setting, Tensor& tensor) const override {
    if (!contains(setting, tensor)) move_into_its_set(setting.parameter.role, tensor);
  }
  bool contains(const Setting& setting, const Tensor& tensor) const override {
    return lies_in_its_set(setting.parameter.role, tensor);
  }
};

class Sparse final : public ArgumentDomain {
 public:
  Sparse() { filler = 0; }

  Tensor draw(const Setting& setting, DType dtype, const Shape& shape, Draw& d) const override {
    Tensor tensor = ArgumentDomain::draw(setting, dtype, shape, d);
    const double stored = d.flavour == Flavour::ordinary ? 0.6 : d.pick({0.2, 0.5, 1.0});
    for (double& x : tensor.data) x = d.chance(stored) ? x : 0;
    return tensor;
  }
  void repair(const Setting& setting, Tensor& tensor) const override {
    const auto& bands = setting.parameter.bands;
    for (int k = 0; bands && k < tensor.shape.size(); ++k) {
      if (!bands->at(band_of(k, tensor.shape))) tensor.data[k] = 0;
    }
  }
};

}  // namespace

int band_of(int position, const Shape& shape) {
  const int offset = position % shape.back() - position / shape.back() % shape[shape.rank() - 2];
  return offset < 0 ? 0 : (offset == 0 ? 1 : 2);
}

std::shared_ptr<ArgumentDomain> read_sets(Clause& clause, Signature::Parameter& p) {
  for (const Set set : {Set::unit, Set::rotation, Set::pose, Set::simplex, Set::sparse}) {
    const std::string name(set_names[static_cast<int>(set)]);
    if (!clause.accept_word(name)) continue;
    p.role.set = set;
    clause.require(p.kind == Signature::Kind::real && (!p.role.complex || set == Set::unit),
                   "only a real float can be " + name);
    clause.require(!p.has_range || set == Set::sparse || set == Set::pose,
                   name + " takes no range");
    const int own = is_of_matrices(set) ? 2 : 1;
    const auto last = p.shape.rbegin() + (p.role.complex ? 1 : 0);
    clause.require(ends_with_axes(p, own) && !last[0].broadcasts && !last[own - 1].broadcasts &&
                       last[0].length == last[own - 1].length,
                   name + " needs a shape such as " + (own == 2 ? "[n 3 3]" : "[n 4]"));
    clause.require(set != Set::pose || (last->length.products.empty() && last->length.offset >= 2),
                   "pose needs a shape such as [4 4]");
    if (set == Set::sparse) return std::make_shared<Sparse>();
    return std::make_shared<Bounded>();
  }
  return nullptr;
}

// The rotation is the first or the last three of a longer vector, as in the tangent of a pose.
void plant_hard_turns(Tensor& tensor, const Domain& domain, Draw& d) {
  using std::numbers::pi;
  const int length = tensor.shape.rank() > 0 ? tensor.shape.back() : 1;
  const int part = std::min(length, 3);
  for (int first = 0; first < std::ssize(tensor.data); first += length) {
    if (d.flavour == Flavour::ordinary || d.chance(0.3)) continue;
    const double angle = d.pick({0.0, small_angle(d), small_angle(d), small_angle(d), pi,
                                 pi - small_angle(d), pi + small_angle(d)});
    const Vector axis = d.chance(0.3)
                            ? Vector(d.pick({1.0, -1.0}) * Vector::Unit(part, d.below(part)))
                            : any_direction(part, d);
    const int start = first + (d.chance(0.5) ? 0 : length - part);
    for (int k = 0; k < part; ++k) {
      const double x = round_to(tensor.dtype, angle * axis[k]) + 0.0;
      if (x >= domain.low && x <= domain.high) tensor.data[start + k] = x;
    }
  }
}

}  // namespace jacfuzz
