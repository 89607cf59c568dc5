// The C API's tw_model functions.

#include "runtime/Api/Boundary.h"
#include "runtime/Api/Handles.h"
#include "runtime/Package/ElementType.h"

using namespace tilewright;
using namespace tilewright::api;

namespace {

void describe(tw_model &handle) {
  const Model &model = *handle.model;
  const format::ProgramT &program = model.program();
  for (const auto *ports : {&program.inputs, &program.outputs})
    for (const auto &port : *ports)
      handle.tensors.push_back(
          {port->name.c_str(), static_cast<tw_type>(port->type),
           port->shape.size(), port->shape.data(), byteSize(*port)});
  for (const tw_tensor_info &tensor : handle.tensors)
    handle.tensorPointers.push_back(&tensor);
  for (const std::string &warning : model.warnings())
    handle.warnings.append(warning).push_back('\n');
  handle.info = {.input_count = program.inputs.size(),
                 .inputs = handle.tensorPointers.data(),
                 .output_count = program.outputs.size(),
                 .outputs =
                     handle.tensorPointers.data() + program.inputs.size(),
                 .target = model.target().c_str(),
                 .kernel_count = model.kernels().size(),
                 .tuned_kernel_count = model.tunedKernelCount(),
                 .warnings = handle.warnings.c_str()};
}

std::unique_ptr<tw_model> load(const tw_device *device, const Package &package,
                               const tw_model_options *options) {
  const char *database = readOptions(options).database_path;
  auto handle = std::make_unique<tw_model>();
  handle->model =
      std::make_shared<const Model>(required(device, "device")->device, package,
                                    database != nullptr ? database : "");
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
