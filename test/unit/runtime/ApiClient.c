// A user of the C API that is compiled as C99, for ApiTest.cpp to call.

#include "tilewright.h"

tw_status runFromC(const char *path, const float *x, float *y) {
  tw_device *device = NULL;
  tw_model *model = NULL;
  tw_session *session = NULL;
  tw_status status = tw_device_open(NULL, &device);
  if (status == TW_OK)
    status = tw_model_load(device, path, NULL, &model);
  if (status == TW_OK)
    status = tw_session_create(model, NULL, &session);
  if (status == TW_OK) {
    const tw_model_info *info = tw_model_get_info(model);
    const tw_input input = {x, info->inputs[0]->bytes};
    const tw_output output = {y, info->outputs[0]->bytes};
    status = tw_session_run(session, &input, 1, &output, 1);
  }
  tw_device_release(device);
  tw_model_release(model);
  tw_session_release(session);
  return status;
}
