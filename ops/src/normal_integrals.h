// The normal density as seen from a point c: phi(c + s) / phi(c) = exp(-c s - s^2 / 2). Unlike the
// density and the CDF, that ratio and its integrals stay in range however far out c lies.
#pragma once

namespace jacfuzz::math {

// s^k times the ratio.
template <class T>
T density_ratio(const T& c, const T& s, int k);

// The integral of density_ratio over s from 0 to `length`, which may be infinite.
template <class T>
T density_moment(const T& c, const T& length, int k);

// The length at which the moment with k = 0 reaches `mass`, for c >= 0.
template <class T>
T length_of_mass(const T& c, const T& mass);

}  // namespace jacfuzz::math
