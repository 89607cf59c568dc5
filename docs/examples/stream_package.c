// Runs a package that has open dimensions, once for each size that is given.
// Every open dimension of the inputs gets that size, and floats are made up.
// What --state tied together stays on the device from one run to the next.
//
//   stream_package MODEL.twp SIZE...

#include <stdio.h>
#include <stdlib.h>
#include <tilewright.h>

enum { MAX_TENSORS = 16, MAX_RANK = 8 }; // NOLINT(*-naming): C's own style.

static void require(int condition, const char *complaint) {
  if (!condition) {
    fprintf(stderr, "error: %s\n", complaint);
    exit(1);
  }
}

static void check(tw_status status) {
  require(status == TW_OK, status == TW_OK ? "" : tw_last_error());
}

static void resize(tw_session *session, const tw_model_info *model,
                   int64_t size) {
  int64_t extents[MAX_TENSORS][MAX_RANK];
  tw_shape shapes[MAX_TENSORS];
  size_t count = 0;
  for (size_t i = 0; i < model->input_count; ++i) {
    const tw_tensor_info *input = model->inputs[i];
    if (input->is_state)
      continue;
    require(count < MAX_TENSORS && input->rank <= MAX_RANK, "too many extents");
    for (size_t axis = 0; axis < input->rank; ++axis)
      extents[count][axis] = input->shape[axis] < 0 ? size : input->shape[axis];
    shapes[count] = (tw_shape){input->rank, extents[count]};
    ++count;
  }
  check(tw_session_set_shapes(session, shapes, count));
}

static void *allocate(const tw_tensor_info *tensor) {
  float *memory = calloc(1, tensor->bytes + 1);
  require(memory != NULL, "out of memory");
  if (tensor->type == TW_TYPE_F32)
    for (size_t i = 0; i < tensor->bytes / sizeof(float); ++i)
      memory[i] = (float)(i % 7) / 7;
  return memory;
}

static void run(tw_session *session) {
  const tw_program_info *info = tw_session_get_info(session);
  tw_input inputs[MAX_TENSORS];
  tw_output outputs[MAX_TENSORS];
  require(info->output_count <= MAX_TENSORS, "too many outputs");
  for (size_t i = 0; i < info->input_count; ++i)
    inputs[i] = (tw_input){allocate(info->inputs[i]), info->inputs[i]->bytes};
  for (size_t i = 0; i < info->output_count; ++i)
    outputs[i] =
        (tw_output){allocate(info->outputs[i]), info->outputs[i]->bytes};

  check(tw_session_run(session, inputs, info->input_count, outputs,
                       info->output_count));

  for (size_t i = 0; i < info->output_count; ++i) {
    const size_t count = outputs[i].bytes / sizeof(float);
    if (info->outputs[i]->type == TW_TYPE_F32 && count > 0)
      printf("%s[%zu] = %.9g\n", info->outputs[i]->name, count - 1,
             ((float *)outputs[i].data)[count - 1]);
    free(outputs[i].data);
  }
  for (size_t i = 0; i < info->input_count; ++i)
    free((void *)inputs[i].data);
}

int main(int argc, char **argv) {
  if (argc < 3) {
    fputs("usage: stream_package MODEL.twp SIZE...\n", stderr);
    return 2;
  }
  tw_session_options options = {.struct_size = sizeof options,
                                .flags = TW_SESSION_STREAM};
  tw_device *device;
  tw_model *model;
  tw_session *session;
  check(tw_device_open(NULL, &device));
  check(tw_model_load(device, argv[1], NULL, &model));
  check(tw_session_create(model, &options, &session));
  printf("On %s\n", tw_model_get_info(model)->device->address);

  for (int i = 2; i < argc; ++i) {
    resize(session, tw_model_get_info(model), strtoll(argv[i], NULL, 10));
    run(session);
  }
  size_t length;
  check(tw_session_get_length(session, &length));
  printf("The caches hold %zu positions\n", length);

  tw_session_release(session);
  tw_model_release(model);
  tw_device_release(device);
  return 0;
}
