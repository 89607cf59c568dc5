// Checks a run's tensors, copies or borrows them, and queues the steps.

#include "runtime/Execution/Session.h"

#include "runtime/Base/Error.h"
#include "runtime/Execution/IndexCheck.h"
#include "runtime/Package/Alignment.h"
#include "runtime/Package/ElementType.h"
#include "runtime/Package/States.h"
#include "runtime/Package/Variant.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

namespace tilewright {
namespace {

using Bytes = std::span<const std::byte>;

/// Copying this much takes about as long as binding one step anew.
constexpr std::size_t borrowedBytesPerUse = std::size_t{256} << 10;
constexpr std::size_t borrowedBytesPerUseOnHost = std::size_t{32} << 10;

bool overlap(Bytes a, Bytes b) {
  return std::less()(a.data(), b.data() + b.size()) &&
         std::less()(b.data(), a.data() + a.size());
}

/// Null unless the device, and all of the model's code, can work in `memory`.
std::unique_ptr<Buffer> borrowFor(const Model &model, Bytes memory,
                                  Access access) {
  const auto address = std::bit_cast<std::uintptr_t>(memory.data());
  const bool isAligned =
      std::ranges::all_of(model.kernels(), [&](const LoadedKernel &kernel) {
        return address % assumedAlignment(kernel.code.variant()) == 0;
      });
  return isAligned ? model.device().borrow(memory, access) : nullptr;
}

using Ports = std::vector<std::unique_ptr<format::PortT>>;
using Residents = std::vector<std::shared_ptr<ResidentTensor>>;

[[noreturn]] void refuseSize(const char *role, const ShapedProgram &shaped,
                             const format::PortT &port, std::uint64_t found) {
  throw Error(Fault::Input, role + (" '" + port.name) + "': expected " +
                                std::to_string(shaped.bytesOf(port)) +
                                " bytes (" +
                                std::string(elementName(port.type)) + " " +
                                shapeText(shaped.shapeOf(port)) +
                                "), but found " + std::to_string(found));
}

template <typename Span>
void checkSizes(const char *role, const ShapedProgram &shaped,
                const Ports &ports, const Residents &residents,
                std::span<const Span> given) {
  const bool areOutputs = &ports == &shaped.program().outputs;
  if (given.size() != ports.size())
    throw Error(Fault::Input, "expected " + std::to_string(ports.size()) + " " +
                                  role + "s, but found " +
                                  std::to_string(given.size()));
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (areOutputs && shaped.isLate(i)) {
      if (!given[i].empty())
        throw Error(Fault::Usage,
                    "output '" + ports[i]->name +
                        "' has a shape that data decides; pass no bytes for "
                        "it, and read it after the run");
      continue;
    }
    const std::uint64_t bytes = shaped.bytesOf(*ports[i]);
    if (!residents[i] && given[i].size() != bytes)
      refuseSize(role, shaped, *ports[i], given[i].size());
    if (residents[i] && residents[i]->bytes() < bytes)
      refuseSize(role, shaped, *ports[i], residents[i]->bytes());
    if (residents[i] && !given[i].empty())
      throw Error(Fault::Usage,
                  role + (" '" + ports[i]->name) +
                      "' is bound to a buffer; pass no bytes for it");
  }
}

void attach(const char *role, const ShapedProgram &shaped, const Ports &ports,
            const Device &device, Residents &residents, std::size_t index,
            std::shared_ptr<ResidentTensor> tensor) {
  if (index >= ports.size())
    throw Error(Fault::Usage, "expected an " + std::string(role) +
                                  " number below " +
                                  std::to_string(ports.size()) +
                                  ", but found " + std::to_string(index));
  if (tensor && &tensor->device() != &device)
    throw Error(Fault::Usage, "the buffer belongs to another device; create it "
                              "from this session's model");
  const format::PortT &port = *ports[index];
  if (tensor && findCache(shaped.program(), port) != nullptr)
    throw Error(Fault::Usage, role + (" '" + port.name) +
                                  "' is a cache, which only a stream keeps on "
                                  "the device");
  if (tensor && !isOpen(shaped.program(), port) &&
      tensor->bytes() != byteSize(port))
    refuseSize(role, shaped, port, tensor->bytes());
  residents[index] = std::move(tensor);
}

} // namespace

Session::Session(std::shared_ptr<const Model> model, Profiling profiling,
                 std::size_t programIndex)
    : model(std::move(model)), programIndex(programIndex),
      current(programAt(this->model->programs(), programIndex)),
      launcher(this->model->device(), profiling),
      workplace(*this->model, launcher), interpreter(workplace, launcher),
      residentInputs(program().inputs.size()),
      residentOutputs(program().outputs.size()) {
  // An open program may never run at its typical shapes.
  if (!isOpen(program()))
    prepare();
}

Session::BoundPlan &Session::prepare() {
  if (bound == nullptr)
    bound = &workplace.prepare(
        workplace.groundworkOf(programIndex).stations.front(), current);
  return *bound;
}

void Session::setShapes(const Shapes &shapes) {
  succeeded = false;
  if (shapes == current.inputShapes()) {
    if (!isStaged(program()))
      prepare();
    return;
  }
  const std::size_t number = findProgram(model->programs(), shapes);
  ShapedProgram shaped(*model->programs()[number], shapes);
  // A failure may have freed the memory that it is bound to.
  bound = nullptr;
  if (!isStaged(shaped.program()))
    bound = &workplace.prepare(workplace.groundworkOf(number).stations.front(),
                               shaped);
  programIndex = number;
  current = std::move(shaped);
  residentOutputs.resize(program().outputs.size());
}

Location Session::find(const format::PortT &port) const {
  if (!isStaged(program()))
    return workplace.find(*bound, *port.place);
  if (!workplace.slots.holds(port.place->index(), current.bytesOf(port)))
    throw outgrown();
  return workplace.slots.find(port.place->index());
}

std::vector<std::shared_ptr<const Buffer>>
Session::borrow(std::span<const std::span<const std::byte>> inputs,
                std::span<const std::span<std::byte>> outputs) {
  const DeviceInfo &device = model->device().info();
  const std::size_t perUse =
      device.isHost() ? borrowedBytesPerUseOnHost : borrowedBytesPerUse;
  const auto isWorthIt = [&](std::size_t port, std::uint64_t bytes) {
    if (bytes < perUse)
      return false;
    if (bound->portUses.empty())
      bound->portUses = findPortUses(current, bound->plan, model->kernels());
    const std::size_t uses = bound->portUses[port].size();
    return uses > 0 && bytes >= perUse * uses;
  };
  std::vector<Bytes> ports(inputs.begin(), inputs.end());
  ports.insert(ports.end(), outputs.begin(), outputs.end());
  std::vector<std::shared_ptr<const Buffer>> buffers(ports.size());
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const bool isInput = i < inputs.size();
    // Vulkan would record its commands again, and a GPU copies fast. An
    // attached output is written only after the last step, so it may be this
    // buffer.
    if (isInput && residentInputs[i] &&
        device.kind == format::DeviceKind::Cpu &&
        device.identity.api != "vulkan" &&
        isWorthIt(i, current.bytesOf(*program().inputs[i])))
      buffers[i] = residentInputs[i]->memory();
    else if (isWorthIt(i, ports[i].size()) &&
             std::ranges::count_if(ports, std::bind_front(overlap, ports[i])) ==
                 1)
      buffers[i] =
          borrowFor(*model, ports[i], isInput ? Access::Read : Access::Write);
  }
  return buffers;
}

std::map<std::size_t, Dispatches> Session::redirect(
    std::span<const std::shared_ptr<const Buffer>> borrowed) const {
  std::map<std::size_t, std::vector<Location>> operands;
  for (std::size_t i = 0; i < borrowed.size(); ++i)
    if (borrowed[i])
      for (const auto &[step, operand] : bound->portUses[i])
        operands.try_emplace(step, workplace.operandsOf(*bound, current, step))
            .first->second[operand] = {borrowed[i].get(), 0};
  std::map<std::size_t, Dispatches> steps;
  for (const auto &[step, locations] : operands)
    steps[step] = workplace.bind(*bound, current, step, locations);
  return steps;
}

void Session::attachInput(std::size_t index,
                          std::shared_ptr<ResidentTensor> tensor) {
  attach("input", current, program().inputs, model->device(), residentInputs,
         index, std::move(tensor));
}

void Session::attachOutput(std::size_t index,
                           std::shared_ptr<ResidentTensor> tensor) {
  attach("output", current, program().outputs, model->device(), residentOutputs,
         index, std::move(tensor));
}

void Session::attachState(std::size_t index,
                          std::shared_ptr<ResidentTensor> tensor) {
  const format::StateT &state = *program().states[index];
  residentInputs[state.input] = tensor;
  residentOutputs[state.output] = std::move(tensor);
  keepsState = true;
}

void Session::checkInputs(std::span<const std::span<const std::byte>> inputs) {
  checkSizes("input", current, program().inputs, residentInputs, inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const format::PortT &port = *program().inputs[i];
    std::vector<std::byte> fetched;
    if (residentInputs[i] && !port.index_ranges.empty()) {
      fetched.resize(current.bytesOf(port));
      launcher.queue().read(residentInputs[i]->location(), fetched);
      launcher.finish();
    }
    checkIndices(port, residentInputs[i] ? fetched : inputs[i]);
  }
}

void Session::begin() {
  launcher.begin(program().steps.size());
  workplace.forgetSymbols();
  if (!faults().empty())
    faults().clear(launcher.queue());
}

void Session::writeInput(std::size_t index, Bytes bytes) {
  const format::PortT &port = *program().inputs[index];
  if (const auto &resident = residentInputs[index])
    launcher.queue().copy(resident->location(), find(port),
                          current.bytesOf(port));
  else
    launcher.queue().write(find(port), bytes);
}

void Session::conclude() {
  if (!faults().empty()) {
    faults().fetch(launcher.queue());
    launcher.finish();
    faults().raise();
  }
  const auto &ports = program().outputs;
  std::vector<std::size_t> copied;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const auto &resident = residentOutputs[i];
    if (!resident || findCache(program(), *ports[i]) != nullptr)
      continue;
    copied.push_back(i);
    const std::uint64_t bytes = current.bytesOf(*ports[i]);
    if (resident->bytes() >= bytes)
      continue;
    if (!keepsState || findState(program(), *ports[i]) == nullptr)
      refuseSize("output", current, *ports[i], resident->bytes());
    launcher.finish();
    resident->reserve(launcher.queue(), bytes, resident->bytes());
  }
  if (!copied.empty()) {
    if (!faults().empty() && !lateQueue)
      lateQueue = model->device().createQueue(Profiling::Off);
    Queue &last = faults().empty() ? launcher.queue() : *lateQueue;
    for (const std::size_t i : copied)
      last.copy(find(*ports[i]), residentOutputs[i]->location(),
                current.bytesOf(*ports[i]));
    if (!faults().empty())
      last.finish();
  }
  launcher.finish();
  succeeded = true;
}

void Session::runSteps(std::span<const Bytes> inputs,
                       std::span<const std::span<std::byte>> outputs) {
  prepare();
  const auto borrowed = borrow(inputs, outputs);
  const auto redirected = redirect(borrowed);
  begin();
  workplace.writeSymbols(*bound);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    if (!borrowed[i])
      writeInput(i, inputs[i]);
  for (std::size_t i = 0; i < bound->binding.steps.size(); ++i)
    launcher.launch(
        i, redirected.contains(i) ? redirected.at(i) : bound->binding.steps[i],
        bound->plan);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Buffer *own = borrowed[inputs.size() + i].get();
    launcher.queue().read(own != nullptr ? Location{own, 0}
                                         : find(*program().outputs[i]),
                          outputs[i]);
  }
  conclude();
}

void Session::placeInput(std::size_t index, Bytes bytes,
                         std::span<const std::span<std::byte>> outputs) {
  Slots &slots = workplace.slots;
  const format::PortT &port = *program().inputs[index];
  const std::uint32_t slot = port.place->index();
  if (const format::StateT *cache = findCache(program(), port)) {
    if (const auto &resident = residentInputs[index])
      return slots.lend(slot, resident->memory(), resident->bytes());
    return slots.reserve(
        model->device(), slot,
        std::max(current.bytesOf(port),
                 current.bytesOf(*program().outputs[cache->output])));
  }
  // An output that is this input may be read after the run.
  if (bytes.size() >= borrowedBytesPerUse &&
      std::ranges::none_of(outputs, std::bind_front(overlap, bytes)) &&
      std::ranges::none_of(program().outputs, [&](const auto &output) {
        return *output->place == *port.place;
      }))
    if (std::unique_ptr<Buffer> loan = borrowFor(*model, bytes, Access::Read))
      return slots.lend(slot, std::move(loan), bytes.size());
  slots.reserve(model->device(), slot, current.bytesOf(port));
}

void Session::placeOutput(std::size_t index, std::span<const Bytes> inputs,
                          std::span<const std::span<std::byte>> outputs) {
  const Bytes bytes = outputs[index];
  const format::Place &place = *program().outputs[index]->place;
  const auto overlaps = std::bind_front(overlap, bytes);
  const auto isThere = [&](const auto &port) { return *port->place == place; };
  // A jump may hand the slot's memory on to another tensor.
  if (bytes.size() < borrowedBytesPerUse ||
      std::ranges::any_of(
          program().stages,
          [](const auto &stage) { return bool(stage->jump); }) ||
      std::ranges::any_of(inputs, overlaps) ||
      std::ranges::count_if(outputs, overlaps) > 1 ||
      std::ranges::any_of(program().inputs, isThere) ||
      std::ranges::count_if(program().outputs, isThere) > 1)
    return;
  if (std::unique_ptr<Buffer> loan = borrowFor(*model, bytes, Access::Write))
    workplace.slots.lend(place.index(), std::move(loan), bytes.size());
}

void Session::runStages(std::span<const Bytes> inputs,
                        std::span<const std::span<std::byte>> outputs,
                        const Interpreter::Observer &observe) {
  Slots &slots = workplace.slots;
  // The caller's caches, in the order in which the device holds them.
  std::map<const format::StateT *, std::vector<std::byte>> turned;
  try {
    slots.restart(model->device(), program().slots);
    for (std::size_t i = 0; i < inputs.size(); ++i)
      placeInput(i, inputs[i], outputs);
    for (std::size_t i = 0; i < outputs.size(); ++i)
      placeOutput(i, inputs, outputs);
    begin();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const format::PortT &port = *program().inputs[i];
      if (slots.isLent(port.place->index()))
        continue;
      const format::StateT *cache = findCache(program(), port);
      if (cache != nullptr)
        turned[cache] = turnCache(current.shapeOf(port), cache->axis, inputs[i],
                                  Turn::ToDevice);
      writeInput(i, cache != nullptr ? turned[cache] : inputs[i]);
    }
    interpreter.run(workplace.groundworkOf(programIndex), current, observe);
    for (std::size_t i = 0; i < outputs.size(); ++i)
      if (!outputs[i].empty())
        launcher.queue().read(find(*program().outputs[i]), outputs[i]);
    conclude();
    slots.endLoans();
  } catch (const std::exception &) {
    // What is queued may use the caller's memory.
    launcher.finish();
    slots.endLoans();
    throw;
  }
  for (const auto &[cache, bytes] : turned)
    if (!outputs.empty())
      std::ranges::copy(
          turnCache(current.shapeOf(*program().outputs[cache->output]),
                    cache->axis, outputs[cache->output], Turn::FromDevice),
          outputs[cache->output].begin());
}

void Session::run(std::span<const Bytes> inputs,
                  std::span<const std::span<std::byte>> outputs) {
  succeeded = false;
  checkInputs(inputs);
  checkSizes("output", current, program().outputs, residentOutputs, outputs);
  if (isStaged(program()))
    runStages(inputs, outputs);
  else
    runSteps(inputs, outputs);
}

void Session::readOutput(std::size_t index, std::span<std::byte> bytes) {
  if (!succeeded || index >= program().outputs.size() || !current.isLate(index))
    throw Error(Fault::Usage,
                "only an output whose shape data decides can be read, and only "
                "after a run that succeeded");
  const format::PortT &port = *program().outputs[index];
  if (bytes.size() != current.bytesOf(port))
    refuseSize("output", current, port, bytes.size());
  launcher.queue().read(find(port), bytes);
  launcher.finish();
}

void Session::trace(
    std::span<const Bytes> inputs,
    const std::function<void(std::size_t, const Fetch &)> &observe) {
  const auto show = [&](std::size_t step, const BoundPlan &plan) {
    observe(step, [&](const format::Place &place, std::uint64_t size) {
      const std::vector<format::Place> &own = program().steps[step]->places;
      if (isStaged(program()))
        size = std::min(size, plan.plan.operandsOf(step).bytes.at(
                                  std::ranges::find(own, place) - own.begin()));
      else if (place.space() == format::Space::Lifetime)
        size = std::min(size, current.lifetimeBytes(place.index()));
      std::vector<std::byte> bytes(size);
      launcher.queue().read(workplace.find(plan, place), bytes);
      launcher.finish();
      return bytes;
    });
  };
  checkInputs(inputs);
  if (isStaged(program()))
    return runStages(inputs, {}, show);
  prepare();
  begin();
  workplace.writeSymbols(*bound);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    writeInput(i, inputs[i]);
  for (std::size_t i = 0; i < bound->binding.steps.size(); ++i) {
    launcher.launch(i, bound->binding.steps[i], bound->plan);
    show(i, *bound);
  }
  conclude();
}

} // namespace tilewright
