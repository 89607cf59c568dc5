// The C API's tw_session functions.

#include "runtime/Api/Boundary.h"
#include "runtime/Api/Handles.h"
#include "runtime/Execution/Stream.h"

using namespace tilewright;
using namespace tilewright::api;

struct tw_session {
  tw_session(const std::shared_ptr<const Model> &model, Profiling profiling,
             std::size_t program, bool isStream)
      : model(model), session(model, profiling, program),
        stream(isStream ? std::make_unique<Stream>(model, session) : nullptr),
        tensors(describe(/*hasRun=*/false)) {}

  ProgramDescription describe(bool hasRun) const {
    return {session.shaped(), hasRun, stream != nullptr};
  }

  void setShapes(const Shapes &shapes) {
    timedSteps = 0;
    if (stream)
      stream->setShapes(shapes);
    else
      session.setShapes(shapes);
    tensors = describe(/*hasRun=*/false);
  }

  void run() {
    if (stream)
      stream->run(inputs, outputs);
    else
      session.run(inputs, outputs);
    recordTimes();
    results.reset();
    if (stream || !session.program().computed.empty())
      results = describe(/*hasRun=*/true);
  }

  /// From the caller's numbers to the program's.
  std::size_t input(std::size_t index) const {
    return stream ? stream->input(index) : index;
  }
  std::size_t output(std::size_t index) const {
    return stream ? stream->output(index) : index;
  }

  void recordTimes() {
    const std::span<const StepWork> work = session.stepWork();
    if (!work.empty() && described != &session.program())
      describeSteps();
    for (const StepWork &step : work)
      steps[timedSteps++].seconds = step.seconds;
  }

  void describeSteps() {
    nodes.clear();
    steps.clear();
    for (const auto &step : session.program().steps) {
      std::vector<const char *> &names = nodes.emplace_back();
      for (const std::string &node : step->nodes)
        names.push_back(node.c_str());
      steps.push_back({model->kernels()[step->kernel].kernel.name.c_str(),
                       names.size(), names.data(), 0});
    }
    described = &session.program();
  }

  std::shared_ptr<const Model> model;
  Session session;
  std::unique_ptr<Stream> stream;
  ProgramDescription tensors;
  /// Of the latest run, if they may differ from `tensors`.
  std::optional<ProgramDescription> results;
  /// Kept between runs so that a run allocates nothing.
  std::vector<std::span<const std::byte>> inputs;
  std::vector<std::span<std::byte>> outputs;
  /// The program that `nodes` and `steps` are of.
  const format::ProgramT *described = nullptr;
  std::vector<std::vector<const char *>> nodes;
  std::vector<tw_step_info> steps;
  /// How many of `steps` hold a time from the latest run.
  std::size_t timedSteps = 0;
};

namespace {

template <typename Tensor, typename Byte>
void viewTensors(const Tensor *tensors, std::size_t count,
                 const char *parameter, std::vector<std::span<Byte>> &views) {
  views.clear();
  for (std::size_t i = 0; i < count; ++i) {
    const Tensor &tensor = required(tensors, parameter)[i];
    if (tensor.bytes > 0)
      required(tensor.data, "data");
    views.emplace_back(static_cast<Byte *>(tensor.data), tensor.bytes);
  }
}

Stream &streamOf(const tw_session *session, const char *parameter = "session") {
  if (!required(session, parameter)->stream)
    throw Error(Fault::Usage, "the session keeps no state; create it with "
                              "TW_SESSION_STREAM");
  return *session->stream;
}

} // namespace

tw_status tw_session_create(const tw_model *model,
                            const tw_session_options *options,
                            tw_session **session) {
  return createHandle(session, "session", [&] {
    const tw_session_options known = readOptions(options);
    const std::uint64_t flags = known.flags;
    checkFlags(flags, TW_SESSION_PROFILE | TW_SESSION_STREAM);
    auto made = std::make_unique<tw_session>(
        required(model, "model")->model,
        (flags & TW_SESSION_PROFILE) != 0 ? Profiling::On : Profiling::Off,
        known.program, (flags & TW_SESSION_STREAM) != 0);
    if (known.should_stop != nullptr)
      made->session.setStopper(
          [known] { return known.should_stop(known.context) != 0; });
    return made;
  });
}

void tw_session_release(tw_session *session) { delete session; }

// NOLINTBEGIN(readability-identifier-naming): the names in the C header.
tw_status tw_session_set_shapes(tw_session *session, const tw_shape *shapes,
                                size_t shape_count) {
  // NOLINTEND(readability-identifier-naming)
  return guard([&] {
    required(session, "session")->setShapes(readShapes(shapes, shape_count));
  });
}

const tw_program_info *tw_session_get_info(const tw_session *session) {
  return session != nullptr ? &session->tensors.info() : nullptr;
}

// NOLINTBEGIN(readability-identifier-naming): the names in the C header.
tw_status tw_session_run(tw_session *session, const tw_input *inputs,
                         size_t input_count, const tw_output *outputs,
                         size_t output_count) {
  // NOLINTEND(readability-identifier-naming)
  return guard([&] {
    required(session, "session")->timedSteps = 0;
    viewTensors(inputs, input_count, "inputs", session->inputs);
    viewTensors(outputs, output_count, "outputs", session->outputs);
    session->run();
  });
}

const tw_tensor_info *tw_session_get_output(const tw_session *session,
                                            size_t index) {
  if (session == nullptr || !session->session.hasResults())
    return nullptr;
  const tw_program_info &info =
      session->results ? session->results->info() : session->tensors.info();
  return index < info.output_count ? info.outputs[index] : nullptr;
}

tw_status tw_session_read_output(tw_session *session, size_t index, void *data,
                                 size_t bytes) {
  return guard([&] {
    if (bytes > 0)
      required(data, "data");
    required(session, "session")
        ->session.readOutput(session->output(index),
                             {static_cast<std::byte *>(data), bytes});
  });
}

tw_status tw_session_set_seed(tw_session *session, uint64_t seed) {
  return guard([&] { required(session, "session")->session.setSeed(seed); });
}

tw_status tw_session_bind_input(tw_session *session, size_t index,
                                tw_buffer *buffer) {
  return guard([&] {
    required(session, "session")
        ->session.attachInput(session->input(index),
                              buffer != nullptr ? buffer->tensor : nullptr);
  });
}

tw_status tw_session_bind_output(tw_session *session, size_t index,
                                 tw_buffer *buffer) {
  return guard([&] {
    required(session, "session")
        ->session.attachOutput(session->output(index),
                               buffer != nullptr ? buffer->tensor : nullptr);
  });
}

tw_status tw_session_reset(tw_session *session) {
  return guard([&] { streamOf(session).reset(); });
}

tw_status tw_session_get_length(const tw_session *session, size_t *length) {
  return guard(
      [&] { *required(length, "length") = streamOf(session).length(); });
}

tw_status tw_session_rewind(tw_session *session, size_t length) {
  return guard([&] { streamOf(session).rewind(length); });
}

tw_status tw_session_copy_state(tw_session *session, const tw_session *source) {
  return guard([&] { streamOf(session).copy(streamOf(source, "source")); });
}

const tw_step_info *tw_session_get_step(const tw_session *session,
                                        size_t index) {
  return session != nullptr && index < session->timedSteps
             ? &session->steps[index]
             : nullptr;
}
