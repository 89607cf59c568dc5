// Allocates a program's arenas, binds each step to them, and runs the steps.

#include "runtime/Execution/Session.h"

#include "runtime/Base/Error.h"
#include "runtime/Execution/IndexCheck.h"
#include "runtime/Package/ElementType.h"
#include "runtime/Package/Variant.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace tilewright {
namespace {

using Bytes = std::span<const std::byte>;

/// Copying this much takes about as long as binding one step anew.
constexpr std::size_t borrowedBytesPerUse = std::size_t{256} << 10;

bool overlap(Bytes a, Bytes b) {
  return std::less()(a.data(), b.data() + b.size()) &&
         std::less()(b.data(), a.data() + a.size());
}

/// For each position in a variant's scratch list, the most that any needs.
std::vector<std::uint64_t> scratchSizes(std::span<const LoadedKernel> kernels) {
  std::vector<std::uint64_t> sizes;
  for (const LoadedKernel &kernel : kernels) {
    const auto &arrays = kernel.code.variant().scratch;
    sizes.resize(std::max(sizes.size(), arrays.size()));
    for (std::size_t i = 0; i < arrays.size(); ++i)
      sizes[i] = std::max(sizes[i], byteSize(*arrays[i]));
  }
  return sizes;
}

using Ports = std::vector<std::unique_ptr<format::PortT>>;
using Residents = std::vector<std::shared_ptr<ResidentTensor>>;

void checkSize(const char *role, const format::PortT &port,
               std::uint64_t found) {
  if (found != byteSize(port))
    throw Error(Fault::Input, role + (" '" + port.name) + "': expected " +
                                  std::to_string(byteSize(port)) + " bytes (" +
                                  std::string(elementName(port.type)) + " " +
                                  shapeText(port.shape) + "), but found " +
                                  std::to_string(found));
}

template <typename Span>
void checkSizes(const char *role, const Ports &ports,
                const Residents &residents, std::span<const Span> given) {
  if (given.size() != ports.size())
    throw Error(Fault::Input, "expected " + std::to_string(ports.size()) + " " +
                                  role + "s, but found " +
                                  std::to_string(given.size()));
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (!residents[i])
      checkSize(role, *ports[i], given[i].size());
    else if (!given[i].empty())
      throw Error(Fault::Usage,
                  role + (" '" + ports[i]->name) +
                      "' is bound to a buffer; pass no bytes for it");
  }
}

void attach(const char *role, const Ports &ports, const Device &device,
            Residents &residents, std::size_t index,
            std::shared_ptr<ResidentTensor> tensor) {
  if (index >= ports.size())
    throw Error(Fault::Usage, "expected an " + std::string(role) +
                                  " number below " +
                                  std::to_string(ports.size()) +
                                  ", but found " + std::to_string(index));
  if (tensor && &tensor->device() != &device)
    throw Error(Fault::Usage, "the buffer belongs to another device; create it "
                              "from this session's model");
  if (tensor)
    checkSize(role, *ports[index], tensor->bytes());
  residents[index] = std::move(tensor);
}

} // namespace

Session::Session(std::shared_ptr<const Model> model, Profiling profiling,
                 std::size_t programIndex)
    : model(std::move(model)), programIndex(programIndex),
      plan(&programAt(this->model->programs(), programIndex)),
      arenas(*plan, this->model->kernels(), this->model->device()),
      faults(*plan, this->model->kernels(), this->model->device()),
      residentInputs(plan->inputs.size()),
      residentOutputs(plan->outputs.size()) {
  const Device &device = this->model->device();
  const format::ProgramT &program = *plan;
  for (const std::uint64_t bytes : scratchSizes(this->model->kernels()))
    scratch.push_back(device.allocate(bytes));
  for (std::size_t i = 0; i < program.steps.size(); ++i)
    steps.push_back(bind(i, operandsOf(i)));
  portUses = findPortUses(program, this->model->kernels());
  queue = device.createQueue(profiling);
  if (!faults.empty())
    lateQueue = device.createQueue(Profiling::Off);
}

std::vector<Location> Session::operandsOf(std::size_t index) const {
  const format::StepT &step = *plan->steps[index];
  std::vector<Location> operands(step.places.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    operands[i] = step.places[i].space() == format::Space::Weight
                      ? model->weights().find(programIndex, index, i)
                      : arenas.find(step.places[i]);
    operands[i].offset += insetOf(step, i);
  }
  return operands;
}

Dispatches Session::bind(std::size_t step,
                         std::span<const Location> operands) const {
  const LoadedKernel &loaded = model->kernels()[plan->steps[step]->kernel];
  return loaded.code.bind(model->device().info(), loaded.kernel, operands,
                          scratch, faults.find(step));
}

std::vector<std::unique_ptr<Buffer>>
Session::borrow(std::span<const std::span<const std::byte>> inputs,
                std::span<const std::span<std::byte>> outputs) const {
  std::vector<Bytes> ports(inputs.begin(), inputs.end());
  ports.insert(ports.end(), outputs.begin(), outputs.end());
  std::vector<std::unique_ptr<Buffer>> buffers(ports.size());
  for (std::size_t i = 0; i < ports.size(); ++i)
    if (!portUses[i].empty() &&
        ports[i].size() >= borrowedBytesPerUse * portUses[i].size() &&
        std::ranges::count_if(ports, std::bind_front(overlap, ports[i])) == 1)
      buffers[i] = model->device().borrow(
          ports[i], i < inputs.size() ? Access::Read : Access::Write);
  return buffers;
}

std::map<std::size_t, Dispatches>
Session::redirect(std::span<const std::unique_ptr<Buffer>> borrowed) const {
  std::map<std::size_t, std::vector<Location>> operands;
  for (std::size_t i = 0; i < borrowed.size(); ++i)
    if (borrowed[i])
      for (const auto &[step, operand] : portUses[i])
        operands.try_emplace(step, operandsOf(step)).first->second[operand] = {
            borrowed[i].get(), 0};
  std::map<std::size_t, Dispatches> bound;
  for (const auto &[step, locations] : operands)
    bound[step] = bind(step, locations);
  return bound;
}

void Session::launchSteps(const std::map<std::size_t, Dispatches> &redirected) {
  std::uint64_t batched = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const std::uint64_t flops =
        model->kernels()[plan->steps[i]->kernel].kernel.flops;
    if (batched > 0 && batched + flops > submissionFlops) {
      queue->flush();
      batched = 0;
    }
    batched += flops;
    for (const auto &dispatch :
         redirected.contains(i) ? redirected.at(i) : steps[i])
      queue->launch(*dispatch);
  }
}

void Session::attachInput(std::size_t index,
                          std::shared_ptr<ResidentTensor> tensor) {
  attach("input", plan->inputs, model->device(), residentInputs, index,
         std::move(tensor));
}

void Session::attachOutput(std::size_t index,
                           std::shared_ptr<ResidentTensor> tensor) {
  attach("output", plan->outputs, model->device(), residentOutputs, index,
         std::move(tensor));
}

void Session::checkInputs(std::span<const std::span<const std::byte>> inputs) {
  checkSizes("input", plan->inputs, residentInputs, inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const format::PortT &port = *plan->inputs[i];
    std::vector<std::byte> fetched;
    if (residentInputs[i] && !port.index_ranges.empty()) {
      fetched.resize(byteSize(port));
      queue->read(residentInputs[i]->location(), fetched);
      queue->finish();
    }
    checkIndices(port, residentInputs[i] ? fetched : inputs[i]);
  }
}

void Session::run(std::span<const std::span<const std::byte>> inputs,
                  std::span<const std::span<std::byte>> outputs) {
  checkInputs(inputs);
  checkSizes("output", plan->outputs, residentOutputs, outputs);

  const auto borrowed = borrow(inputs, outputs);
  const auto redirected = redirect(borrowed);
  faults.clear(*queue);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Location place = arenas.find(*plan->inputs[i]->place);
    if (const auto &resident = residentInputs[i])
      queue->copy(resident->location(), place, resident->bytes());
    else if (!borrowed[i])
      queue->write(place, inputs[i]);
  }
  launchSteps(redirected);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Buffer *own = borrowed[inputs.size() + i].get();
    queue->read(own != nullptr ? Location{own, 0}
                               : arenas.find(*plan->outputs[i]->place),
                outputs[i]);
  }
  Queue *last = queue.get();
  if (!faults.empty()) {
    faults.fetch(*queue);
    queue->finish();
    faults.raise();
    if (std::ranges::all_of(residentOutputs, std::logical_not()))
      return;
    last = lateQueue.get();
  }
  for (std::size_t i = 0; i < outputs.size(); ++i)
    if (const auto &resident = residentOutputs[i])
      last->copy(arenas.find(*plan->outputs[i]->place), resident->location(),
                 resident->bytes());
  last->finish();
}

void Session::trace(
    std::span<const std::span<const std::byte>> inputs,
    const std::function<void(std::size_t, const Fetch &)> &observe) {
  checkInputs(inputs);
  faults.clear(*queue);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    queue->write(arenas.find(*plan->inputs[i]->place), inputs[i]);
  const Fetch fetch = [&](const format::Place &place, std::uint64_t size) {
    std::vector<std::byte> bytes(size);
    queue->read(arenas.find(place), bytes);
    queue->finish();
    return bytes;
  };
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (const auto &dispatch : steps[i])
      queue->launch(*dispatch);
    observe(i, fetch);
  }
  faults.fetch(*queue);
  queue->finish();
  faults.raise();
}

std::vector<double> Session::stepSeconds() const {
  std::span<const double> launches = queue->launchSeconds();
  std::vector<double> seconds;
  if (launches.empty())
    return seconds;
  for (const Dispatches &step : steps) {
    const std::span<const double> own = launches.first(step.size());
    seconds.push_back(std::accumulate(own.begin(), own.end(), 0.0));
    launches = launches.subspan(step.size());
  }
  return seconds;
}

} // namespace tilewright
