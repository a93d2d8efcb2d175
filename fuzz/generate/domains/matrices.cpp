// The real or complex matrices in a tensor's last axes. A complex one is symmetric if it is
// Hermitian.
#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <complex>

#include "generate/domain.h"

namespace jacfuzz {
namespace {

using Block = Eigen::MatrixXcd;

// Shows each matrix to `visit`, and stores what that makes of it.
template <class Visit>
void for_each_matrix(Tensor& tensor, bool complex, const Visit& visit) {
  const int parts = complex ? 2 : 1;
  const int rank = tensor.shape.rank() + 1 - parts;
  Block m(tensor.shape[rank - 2], tensor.shape[rank - 1]);
  for (auto next = tensor.data.begin(); next != tensor.data.end();) {
    auto entries = m.reshaped<Eigen::RowMajor>();
    for (Eigen::Index k = 0; k < m.size(); ++k)
      entries[k] = {next[parts * k], complex ? next[2 * k + 1] : 0};
    visit(m);
    for (const std::complex<double> x : m.reshaped<Eigen::RowMajor>()) {
      *next++ = round_to(tensor.dtype, x.real());
      if (complex) *next++ = round_to(tensor.dtype, x.imag());
    }
  }
}

// With a margin for the dtype's rounding.
bool is_definite(const Block& m, DType dtype, double margin = 16) {
  const Eigen::LLT<Block> factor(m);
  return m.cwiseAbs().maxCoeff() <= limits(dtype).max && factor.info() == Eigen::Success &&
         (factor.matrixLLT().diagonal().cwiseAbs2().array() >
          margin * limits(dtype).epsilon * m.diagonal().real().array())
             .all();
}

// The condition number leaves a solver about half of the dtype's digits.
void make_definite(Block& m, DType dtype) {
  const double ridge = std::sqrt(limits(dtype).epsilon) / 4;
  const Block root = m;
  m = root.lazyProduct(root.adjoint());
  m.diagonal().array() += std::max(1.0, ridge * m.trace().real());
  // The wider margin leaves room for rounding the entries.
  if (is_definite(m, dtype, 24)) return;
  const Eigen::VectorXd sizes = root.diagonal().real().cwiseAbs();
  m.setZero();
  m.diagonal().real() =
      sizes.cwiseMax(std::max(limits(dtype).min_normal, ridge * sizes.maxCoeff()));
}

class Matrices final : public ArgumentDomain {
 public:
  enum Form : std::uint8_t { symmetric, definite, lower, upper, regular };

  explicit Matrices(Form form) : form_(form) {
    set = std::array{Set::symmetric, Set::symmetric, Set::lower, Set::upper, Set::any}.at(form);
  }

  void repair(const Setting& setting, Tensor& tensor) const override {
    for_each_matrix(tensor, setting.parameter.role.complex, [&](Block& m) {
      if (form_ == lower) m.triangularView<Eigen::StrictlyUpper>().setZero();
      if (form_ == upper) m.triangularView<Eigen::StrictlyLower>().setZero();
      if (form_ == definite && !(m == m.adjoint() && is_definite(m, tensor.dtype)))
        make_definite(m, tensor.dtype);
      if (set == Set::symmetric) {
        m.triangularView<Eigen::StrictlyLower>() = m.adjoint().eval();
        m.diagonal().imag().setZero();
      }
      if (form_ != regular) return;
      const Block leading = m.leftCols(std::min(m.rows(), m.cols()));
      if (is_definite(leading.adjoint().lazyProduct(leading), tensor.dtype)) return;
      m = Block::NullaryExpr(m.rows(), m.cols(), [](Eigen::Index r, Eigen::Index c) {
        return std::complex(r == c ? static_cast<double>(r) + 2 : (r == c + 1 ? 1 : 0));
      });
    });
  }

 private:
  Form form_;
};

}  // namespace

void plant_degenerate_matrices(Tensor& tensor, bool complex, Draw& d) {
  enum Kind : std::uint8_t { identity, diagonal, zero_row, dependent_row, equal_rows };
  if (d.flavour != Flavour::special && d.flavour != Flavour::round) return;
  for_each_matrix(tensor, complex, [&](Block& m) {
    if (!d.chance(0.4)) return;
    const Block drawn = m;
    const int victim = d.below(m.rows());
    // Weights and covariances often start as a multiple of the identity.
    const Kind kind = d.pick({identity, identity, diagonal, zero_row, dependent_row, equal_rows});
    if (kind == identity || kind == diagonal) m.setZero();
    if (kind == identity) m.diagonal().fill(drawn(0, 0) != 0.0 ? drawn(0, 0) : 1);
    if (kind == diagonal) m.diagonal() = drawn.diagonal();
    if (kind == zero_row) m.row(victim).setZero();
    if (kind == dependent_row) m.row(victim) = -drawn.row((victim + 1) % m.rows());
    if (kind == equal_rows) m.rowwise() = drawn.row(0);
  });
}

std::shared_ptr<ArgumentDomain> read_matrices(Clause& clause, Signature::Parameter& p) {
  const std::array words{"symmetric", "definite", "lower", "upper", "regular"};
  const auto* word =
      std::ranges::find_if(words, [&](const char* each) { return clause.accept_word(each); });
  if (word == words.end()) return nullptr;
  const auto form = static_cast<Matrices::Form>(word - words.begin());
  clause.require(p.kind == Signature::Kind::real && ends_with_axes(p, 2),
                 "this needs a float matrix, such as float[*batch n n]");
  const auto last = p.shape.rbegin() + (p.role.complex ? 1 : 0);
  clause.require(!last[0].broadcasts && !last[1].broadcasts &&
                     (form == Matrices::regular || last[0].length == last[1].length),
                 "this needs a square matrix");
  clause.require(!std::isfinite(p.range.low.offset) && !std::isfinite(p.range.high.offset),
                 "such a matrix takes no range");
  return std::make_shared<Matrices>(form);
}

}  // namespace jacfuzz
