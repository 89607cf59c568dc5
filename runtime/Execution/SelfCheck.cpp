// Each example gets a session of its own, which is gone before the next.

#include "runtime/Execution/SelfCheck.h"

#include "runtime/Base/Error.h"
#include "runtime/Check/Example.h"
#include "runtime/Execution/Session.h"
#include "runtime/Package/ElementType.h"

namespace tilewright {
namespace {

/// A driver that computes wrongly may never end a loop.
constexpr double maxLoopSeconds = 120;

} // namespace

void prepareForExample(Session &session, double loopSeconds) {
  session.setSeed(0);
  session.setStopper([left = loopSeconds]() mutable {
    return (left -= Interpreter::pollSeconds) < 0;
  });
}

Arrays runExample(const std::shared_ptr<const Model> &model, std::size_t number,
                  const format::ExampleT &example, double loopSeconds) {
  Session session(model, Profiling::Off, number);
  prepareForExample(session, loopSeconds);
  const format::ProgramT &program = session.program();
  const Arrays inputs = drawInputs(example, program);
  Arrays outputs;
  for (const auto &port : program.outputs)
    outputs.emplace_back(isLate(program, *port) ? 0 : byteSize(*port));
  session.run(
      std::vector<std::span<const std::byte>>(inputs.begin(), inputs.end()),
      std::vector<std::span<std::byte>>(outputs.begin(), outputs.end()));
  for (std::size_t i = 0; i < outputs.size(); ++i)
    if (session.shaped().isLate(i)) {
      outputs[i].resize(session.shaped().bytesOf(*program.outputs[i]));
      session.readOutput(i, outputs[i]);
    }
  return outputs;
}

std::string findExampleFault(const std::shared_ptr<const Model> &model,
                             std::size_t number,
                             const format::ExampleT &example) {
  const format::ProgramT &program = *model->programs()[number];
  Arrays outputs;
  try {
    outputs = runExample(model, number, example, maxLoopSeconds);
  } catch (const Error &error) {
    // These inputs are known to pass every check, and to end every loop.
    if (error.fault() == Fault::Cancelled)
      return "a loop does not end";
    if (error.fault() != Fault::Input)
      throw;
    return error.what();
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const format::PortT &port = *program.outputs[i];
    const format::ExpectationT &expected = *example.outputs[i];
    const std::size_t elements = outputs[i].size() / elementBytes(port.type);
    if (isLate(program, port) && elements != expected.elements)
      return "output '" + port.name + "' has " + std::to_string(elements) +
             " elements, but should have " + std::to_string(expected.elements);
    if (const std::string fault = findFault(expected, port.type, outputs[i]);
        !fault.empty())
      return "in output '" + port.name + "', " + fault;
  }
  return "";
}

void runSelfCheck(const std::shared_ptr<const Model> &model) {
  if (model->examples().empty())
    throw Error(Fault::Input, model->name() +
                                  ": the package carries no self-check; "
                                  "compile the model again, with --self-check");
  for (std::size_t i = 0; i < model->examples().size(); ++i)
    if (const std::string fault =
            findExampleFault(model, i, model->examples()[i]);
        !fault.empty())
      throw Error(Fault::Device,
                  model->name() + ": the self-check failed on " +
                      model->device().info().identity.name + " (" + fault +
                      "); update the driver or choose another device");
}

} // namespace tilewright
