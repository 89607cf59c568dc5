// The part of the verifier that checks a program's stages, and what it shares
// with the rest.

#pragma once

#include "runtime/Base/Error.h"
#include "runtime/Package/Format_generated.h"

#include <span>

namespace tilewright {

/// The part of the table that is being checked, which failures name.
class Subject {
public:
  explicit Subject(std::string name) : name(std::move(name)) {}

  void require(bool condition, const char *complaint) const {
    if (!condition)
      throw Error(Fault::Input, name + " " + complaint);
  }

private:
  std::string name;
};

void verifyExtentNumbers(std::span<const std::uint32_t> numbers,
                         const format::ProgramT &program,
                         const Subject &subject);

/// The program's ports and steps must have been verified.
void verifyStages(const format::ProgramT &program,
                  const format::PackageT &table);

} // namespace tilewright
