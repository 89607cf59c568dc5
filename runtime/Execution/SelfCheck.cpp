// Each example gets a session of its own, which is gone before the next.

#include "runtime/Execution/SelfCheck.h"

#include "runtime/Base/Error.h"
#include "runtime/Check/Example.h"
#include "runtime/Execution/Session.h"
#include "runtime/Package/ElementType.h"

namespace tilewright {
namespace {

using Arrays = std::vector<std::vector<std::byte>>;

} // namespace

std::string findExampleFault(const std::shared_ptr<const Model> &model,
                             std::size_t number,
                             const format::ExampleT &example) {
  const format::ProgramT &program = *model->programs()[number];
  const Signature signature = signatureOf(program);
  const Arrays inputs = drawInputs(example, program);
  Arrays outputs;
  for (const format::OperandT &output : signature.outputs)
    outputs.emplace_back(byteSize(output));

  try {
    Session(model, Profiling::Off, number)
        .run(std::vector<std::span<const std::byte>>(inputs.begin(),
                                                     inputs.end()),
             std::vector<std::span<std::byte>>(outputs.begin(), outputs.end()));
  } catch (const Error &error) {
    // These inputs are known to pass every check.
    if (error.fault() != Fault::Input)
      throw;
    return error.what();
  }

  for (std::size_t i = 0; i < outputs.size(); ++i)
    if (const std::string fault = findFault(
            *example.outputs[i], signature.outputs[i].type, outputs[i]);
        !fault.empty())
      return "in output '" + program.outputs[i]->name + "', " + fault;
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
