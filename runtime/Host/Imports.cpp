// A table, and not a search of the process, so that a static program has them
// too.

#include "runtime/Host/Imports.h"

#include "runtime/System/HostCall.h"

#include <cmath>
#include <cstring>
#include <map>

namespace tilewright::host {
namespace {

template <auto Function, typename Result, typename... Arguments>
TILEWRIGHT_HOST_CALL Result call(Arguments... arguments) {
  return Function(arguments...);
}

/// Of a function that takes host code's calls, and passes them on.
template <auto Function, typename Result, typename... Arguments>
std::uintptr_t addressOf(Result (* /*signature*/)(Arguments...)) {
  return reinterpret_cast<std::uintptr_t>(
      &call<Function, Result, Arguments...>);
}

template <typename Real>
void sineAndCosine(Real angle, Real *sine, Real *cosine) {
  *sine = std::sin(angle);
  *cosine = std::cos(angle);
}

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.
#define TILEWRIGHT_AS(name, function) {#name, addressOf<&function>(&function)}
#define TILEWRIGHT_MATH(name)                                                  \
  TILEWRIGHT_AS(name, name), TILEWRIGHT_AS(name##f, name##f)
// NOLINTEND(bugprone-macro-parentheses)

std::uintptr_t findImport(std::string_view name) {
  // clang-format off
  static const std::map<std::string_view, std::uintptr_t> all = {
      TILEWRIGHT_MATH(acos), TILEWRIGHT_MATH(acosh), TILEWRIGHT_MATH(asin),
      TILEWRIGHT_MATH(asinh), TILEWRIGHT_MATH(atan), TILEWRIGHT_MATH(atan2),
      TILEWRIGHT_MATH(atanh), TILEWRIGHT_MATH(cbrt), TILEWRIGHT_MATH(ceil),
      TILEWRIGHT_MATH(cos), TILEWRIGHT_MATH(cosh), TILEWRIGHT_MATH(erf),
      TILEWRIGHT_MATH(erfc), TILEWRIGHT_MATH(exp), TILEWRIGHT_MATH(exp2),
      TILEWRIGHT_MATH(expm1), TILEWRIGHT_MATH(floor), TILEWRIGHT_MATH(fmax),
      TILEWRIGHT_MATH(fmin), TILEWRIGHT_MATH(fmod), TILEWRIGHT_MATH(ldexp),
      TILEWRIGHT_MATH(log), TILEWRIGHT_MATH(log10), TILEWRIGHT_MATH(log1p),
      TILEWRIGHT_MATH(log2), TILEWRIGHT_MATH(pow), TILEWRIGHT_MATH(round),
      TILEWRIGHT_MATH(sin), TILEWRIGHT_MATH(sinh), TILEWRIGHT_MATH(tan),
      TILEWRIGHT_MATH(tanh), TILEWRIGHT_MATH(trunc),
      TILEWRIGHT_AS(memcpy, memcpy), TILEWRIGHT_AS(memmove, memmove),
      TILEWRIGHT_AS(memset, memset),
      // Not every C library has these.
      TILEWRIGHT_AS(roundeven, nearbyint), TILEWRIGHT_AS(roundevenf, nearbyintf),
      TILEWRIGHT_AS(sincos, sineAndCosine<double>),
      TILEWRIGHT_AS(sincosf, sineAndCosine<float>)};
  // clang-format on
  const auto found = all.find(name);
  return found == all.end() ? 0 : found->second;
}

} // namespace tilewright::host
