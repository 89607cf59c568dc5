// The C API's tw_model functions.

#include "runtime/Api/Boundary.h"
#include "runtime/Api/Handles.h"
#include "runtime/Database/DatabaseReader.h"
#include "runtime/Execution/Fallback.h"
#include "runtime/Execution/SelfCheck.h"

using namespace tilewright;
using namespace tilewright::api;

namespace {

void describe(tw_model &handle) {
  const Model &model = *handle.model;
  for (const auto &program : model.programs())
    handle.programs.emplace_back(*program);
  for (const ProgramDescription &program : handle.programs)
    handle.programPointers.push_back(&program.info());
  for (const std::string &warning : model.warnings())
    handle.warnings.append(warning).push_back('\n');
  const tw_program_info &first = handle.programs.front().info();
  handle.info = {.input_count = first.input_count,
                 .inputs = first.inputs,
                 .output_count = first.output_count,
                 .outputs = first.outputs,
                 .target = model.target().c_str(),
                 .kernel_count = model.kernels().size(),
                 .tuned_kernel_count = model.tunedKernelCount(),
                 .warnings = handle.warnings.c_str(),
                 .program_count = handle.programs.size(),
                 .programs = handle.programPointers.data(),
                 .device = api::describe(model.device().info()),
                 .target_reason = model.reason().c_str(),
                 .has_self_check = model.examples().empty() ? 0 : 1};
}

std::unique_ptr<tw_model> load(const tw_device *device, const Package &package,
                               const tw_model_options *options) {
  const tw_model_options known = readOptions(options);
  checkFlags(known.flags, TW_MODEL_NO_FALLBACK | TW_MODEL_NO_CHECK |
                              TW_MODEL_DEFAULT_DATABASE);
  std::filesystem::path database =
      known.database_path != nullptr ? known.database_path : "";
  if (database.empty() && (known.flags & TW_MODEL_DEFAULT_DATABASE) != 0)
    database = defaultDatabasePath();
  auto handle = std::make_unique<tw_model>();
  handle->model = loadModel(
      package,
      {.selector =
           required(device, "device")->isNamed ? device->info->address : "",
       .open = std::bind_front(&tw_device::open, device),
       .database = database,
       .checks = (known.flags & TW_MODEL_NO_CHECK) == 0,
       .fallsBack = (known.flags & TW_MODEL_NO_FALLBACK) == 0});
  describe(*handle);
  return handle;
}

} // namespace

tw_status tw_model_load(const tw_device *device, const char *path,
                        const tw_model_options *options, tw_model **model) {
  return createHandle(model, "model", [&] {
    return load(device, Package::open(required(path, "path")), options);
  });
}

tw_status tw_model_load_memory(const tw_device *device, const void *data,
                               size_t bytes, const tw_model_options *options,
                               tw_model **model) {
  return createHandle(model, "model", [&] {
    const auto *start = static_cast<const std::byte *>(required(data, "data"));
    return load(device, Package::fromMemory({start, bytes}), options);
  });
}

void tw_model_release(tw_model *model) { delete model; }

const tw_model_info *tw_model_get_info(const tw_model *model) {
  return model != nullptr ? &model->info : nullptr;
}

tw_status tw_model_check(const tw_model *model) {
  return guard([&] { runSelfCheck(required(model, "model")->model); });
}

// NOLINTBEGIN(readability-identifier-naming): the names in the C header.
tw_status tw_model_find_program(const tw_model *model, const tw_shape *shapes,
                                size_t shape_count, size_t *program) {
  // NOLINTEND(readability-identifier-naming)
  return guard([&] {
    const Shapes given = readShapes(shapes, shape_count);
    *required(program, "program") =
        findProgram(required(model, "model")->model->programs(), given);
  });
}
