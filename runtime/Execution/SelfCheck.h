// Catches a driver that computes wrongly, by running the examples that a
// package carries.

#pragma once

#include "runtime/Execution/Session.h"

namespace tilewright {

using Arrays = std::vector<std::vector<std::byte>>;

/// Makes `session` draw the examples' random numbers, and give up on loops
/// after about so many seconds.
void prepareForExample(Session &session, double loopSeconds);

/// The outputs of program `number` for the example's inputs.
Arrays runExample(const std::shared_ptr<const Model> &model, std::size_t number,
                  const format::ExampleT &example, double loopSeconds);

/// Runs program `number` on the example, and says what was wrong, if anything.
std::string findExampleFault(const std::shared_ptr<const Model> &model,
                             std::size_t number,
                             const format::ExampleT &example);

/// Runs each program on its own example. Throws an Error with Fault::Device if
/// an answer is wrong, and with Fault::Input if the package has no examples.
void runSelfCheck(const std::shared_ptr<const Model> &model);

} // namespace tilewright
