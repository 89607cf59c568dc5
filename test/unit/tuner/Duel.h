// A contest between two variants that a test spells out.

#pragma once

#include "test/unit/Samples.h"
#include "tuner/Contest/Budget.h"

namespace tilewright::test {

/// Their schedules are "standard" and "challenger". Alone, the kernel gets
/// inputs from 10 up.
class Duel : public tuner::Contest {
public:
  /// Each is a statement for makeVariant.
  Duel(tuner::Laboratory &lab, std::size_t kernel, std::string standard,
       std::string challenger)
      : Contest(lab, kernel),
        statements{std::move(standard), std::move(challenger)} {}

  double estimatedCost() const override { return 1; }

protected:
  format::VariantT makeStandard() override {
    return make("standard", statements[0]);
  }

  std::shared_ptr<tuner::Problem> wholeProblem() override {
    return std::make_shared<tuner::Problem>(tuner::Problem{
        kernel,
        {bytesOf(Floats{10, 20, 30, 40}), bytesOf(Floats{1, 2, 3, 4}),
         bytesOf(Floats{10, 40, 90, 160})}});
  }

  std::shared_ptr<tuner::Problem> openingProblem() override {
    return wholeProblem();
  }

private:
  format::VariantT make(const std::string &name,
                        const std::string &statement) const {
    format::VariantT variant = makeVariant(kernel, statement);
    variant.schedule = name;
    seal(variant);
    return variant;
  }

  void start() override {
    open(measureStandard(makeStandard(), openingProblem()), "");
  }

  std::vector<format::VariantT> propose(std::size_t /*count*/) override {
    if (tried.contains("challenger"))
      return {};
    return {make("challenger", statements[1])};
  }

  std::array<std::string, 2> statements;
};

} // namespace tilewright::test
