// Checks a run's tensors, copies or borrows them, and queues the steps.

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
  if (given.size() != ports.size())
    throw Error(Fault::Input, "expected " + std::to_string(ports.size()) + " " +
                                  role + "s, but found " +
                                  std::to_string(given.size()));
  for (std::size_t i = 0; i < ports.size(); ++i) {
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
      workplace(*this->model), residentInputs(program().inputs.size()),
      residentOutputs(program().outputs.size()) {
  // An open program may never run at its typical shapes.
  if (!isOpen(program()))
    prepare();
  queue = this->model->device().createQueue(profiling);
}

Session::BoundPlan &Session::prepare() {
  if (bound == nullptr)
    bound = &workplace.prepare(programIndex, current);
  return *bound;
}

void Session::setShapes(const Shapes &shapes) {
  if (shapes == current.inputShapes()) {
    prepare();
    return;
  }
  const std::size_t number = findProgram(model->programs(), shapes);
  ShapedProgram shaped(*model->programs()[number], shapes);
  // A failure may have freed the memory that it is bound to.
  bound = nullptr;
  bound = &workplace.prepare(number, shaped);
  programIndex = number;
  current = std::move(shaped);
  residentOutputs.resize(program().outputs.size());
}

std::vector<std::unique_ptr<Buffer>>
Session::borrow(std::span<const std::span<const std::byte>> inputs,
                std::span<const std::span<std::byte>> outputs) {
  std::vector<Bytes> ports(inputs.begin(), inputs.end());
  ports.insert(ports.end(), outputs.begin(), outputs.end());
  std::vector<std::unique_ptr<Buffer>> buffers(ports.size());
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (ports[i].size() < borrowedBytesPerUse)
      continue;
    if (bound->portUses.empty())
      bound->portUses = findPortUses(current, bound->plan, model->kernels());
    if (const std::size_t uses = bound->portUses[i].size();
        uses > 0 && ports[i].size() >= borrowedBytesPerUse * uses &&
        std::ranges::count_if(ports, std::bind_front(overlap, ports[i])) == 1)
      buffers[i] = model->device().borrow(
          ports[i], i < inputs.size() ? Access::Read : Access::Write);
  }
  return buffers;
}

std::map<std::size_t, Dispatches>
Session::redirect(std::span<const std::unique_ptr<Buffer>> borrowed) const {
  std::map<std::size_t, std::vector<Location>> operands;
  for (std::size_t i = 0; i < borrowed.size(); ++i)
    if (borrowed[i])
      for (const auto &[step, operand] : bound->portUses[i])
        operands.try_emplace(step, workplace.operandsOf(*bound, step))
            .first->second[operand] = {borrowed[i].get(), 0};
  std::map<std::size_t, Dispatches> steps;
  for (const auto &[step, locations] : operands)
    steps[step] = workplace.bind(*bound, step, locations);
  return steps;
}

void Session::launchSteps(const std::map<std::size_t, Dispatches> &redirected) {
  std::uint64_t batched = 0;
  for (std::size_t i = 0; i < bound->steps.size(); ++i) {
    const std::uint64_t flops = bound->plan.sizesOf(i).flops;
    if (batched > 0 && batched + flops > submissionFlops) {
      queue->flush();
      batched = 0;
    }
    batched += flops;
    for (const auto &dispatch :
         redirected.contains(i) ? redirected.at(i) : bound->steps[i])
      queue->launch(*dispatch);
  }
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

void Session::checkInputs(std::span<const std::span<const std::byte>> inputs) {
  checkSizes("input", current, program().inputs, residentInputs, inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const format::PortT &port = *program().inputs[i];
    std::vector<std::byte> fetched;
    if (residentInputs[i] && !port.index_ranges.empty()) {
      fetched.resize(current.bytesOf(port));
      queue->read(residentInputs[i]->location(), fetched);
      queue->finish();
    }
    checkIndices(port, residentInputs[i] ? fetched : inputs[i]);
  }
}

void Session::run(std::span<const std::span<const std::byte>> inputs,
                  std::span<const std::span<std::byte>> outputs) {
  checkInputs(inputs);
  checkSizes("output", current, program().outputs, residentOutputs, outputs);
  FaultWords &faults = prepare().groundwork->faults;

  const auto borrowed = borrow(inputs, outputs);
  const auto redirected = redirect(borrowed);
  faults.clear(*queue);
  workplace.writeSymbols(*bound, *queue);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const format::PortT &port = *program().inputs[i];
    if (const auto &resident = residentInputs[i])
      queue->copy(resident->location(), find(port), current.bytesOf(port));
    else if (!borrowed[i])
      queue->write(find(port), inputs[i]);
  }
  launchSteps(redirected);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Buffer *own = borrowed[inputs.size() + i].get();
    queue->read(own != nullptr ? Location{own, 0} : find(*program().outputs[i]),
                outputs[i]);
  }
  Queue *last = queue.get();
  if (!faults.empty()) {
    faults.fetch(*queue);
    queue->finish();
    faults.raise();
    if (std::ranges::all_of(residentOutputs, std::logical_not()))
      return;
    if (!lateQueue)
      lateQueue = model->device().createQueue(Profiling::Off);
    last = lateQueue.get();
  }
  for (std::size_t i = 0; i < outputs.size(); ++i)
    if (const auto &resident = residentOutputs[i]) {
      const format::PortT &port = *program().outputs[i];
      last->copy(find(port), resident->location(), current.bytesOf(port));
    }
  last->finish();
}

void Session::trace(
    std::span<const std::span<const std::byte>> inputs,
    const std::function<void(std::size_t, const Fetch &)> &observe) {
  checkInputs(inputs);
  FaultWords &faults = prepare().groundwork->faults;
  faults.clear(*queue);
  workplace.writeSymbols(*bound, *queue);
  for (std::size_t i = 0; i < inputs.size(); ++i)
    queue->write(find(*program().inputs[i]), inputs[i]);
  const Fetch fetch = [&](const format::Place &place, std::uint64_t size) {
    if (place.space() == format::Space::Lifetime)
      size = std::min(size, current.lifetimeBytes(place.index()));
    std::vector<std::byte> bytes(size);
    queue->read(workplace.find(*bound, place), bytes);
    queue->finish();
    return bytes;
  };
  for (std::size_t i = 0; i < bound->steps.size(); ++i) {
    for (const auto &dispatch : bound->steps[i])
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
  if (launches.empty() || bound == nullptr)
    return seconds;
  for (const Dispatches &step : bound->steps) {
    // Other shapes may have been set since, at which more steps run.
    if (step.size() > launches.size())
      return {};
    const std::span<const double> own = launches.first(step.size());
    seconds.push_back(std::accumulate(own.begin(), own.end(), 0.0));
    launches = launches.subspan(step.size());
  }
  return seconds;
}

} // namespace tilewright
