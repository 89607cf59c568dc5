// A header-only C++17 wrapper over tilewright.h, whose comments apply here too.
// Objects own their handles, and failures are exceptions.

#pragma once

#include "tilewright.h"

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace tw {

class Error : public std::runtime_error {
public:
  Error(tw_status status, const char *message)
      : std::runtime_error(message), code(status) {}

  tw_status status() const { return code; }

private:
  tw_status code;
};

namespace detail {

inline void check(tw_status status) {
  if (status != TW_OK)
    throw Error(status, tw_last_error());
}

struct Release {
  void operator()(tw_device *device) const { tw_device_release(device); }
  void operator()(tw_model *model) const { tw_model_release(model); }
  void operator()(tw_session *session) const { tw_session_release(session); }
  void operator()(tw_buffer *buffer) const { tw_buffer_release(buffer); }
};

template <typename Object>
using Handle = std::unique_ptr<Object, Release>;

/// Calls a function whose last parameter receives a new handle.
template <typename Object, typename Function, typename... Arguments>
Handle<Object> create(Function function, Arguments... arguments) {
  Object *object = nullptr;
  check(function(arguments..., &object));
  return Handle<Object>(object);
}

inline std::vector<tw_shape>
viewShapes(const std::vector<std::vector<int64_t>> &shapes) {
  std::vector<tw_shape> plain;
  plain.reserve(shapes.size());
  for (const std::vector<int64_t> &shape : shapes)
    plain.push_back({shape.size(), shape.data()});
  return plain;
}

} // namespace detail

inline std::vector<const tw_device_info *> listDevices() {
  size_t count = 0;
  detail::check(tw_device_count(&count));
  std::vector<const tw_device_info *> devices(count);
  for (size_t i = 0; i < count; ++i)
    detail::check(tw_device_describe(i, &devices[i]));
  return devices;
}

class Device {
public:
  explicit Device(const std::string &selector = "")
      : handle(detail::create<tw_device>(tw_device_open, selector.c_str())) {}

  const tw_device_info &info() const { return *tw_device_get_info(get()); }
  tw_device *get() const { return handle.get(); }

private:
  detail::Handle<tw_device> handle;
};

struct ModelOptions {
  /// Empty for no tuning database.
  std::string databasePath;
  /// TW_MODEL_ flags.
  uint64_t flags = 0;
};

class Model {
public:
  Model(const Device &device, const std::string &path,
        const ModelOptions &options = {})
      : handle(load(tw_model_load, options, device.get(), path.c_str())) {}

  Model(const Device &device, const void *data, size_t bytes,
        const ModelOptions &options = {})
      : handle(load(tw_model_load_memory, options, device.get(), data, bytes)) {
  }

  const tw_model_info &info() const { return *tw_model_get_info(get()); }
  tw_model *get() const { return handle.get(); }
  void check() const { detail::check(tw_model_check(get())); }

  /// The number of the program for inputs of these shapes.
  size_t findProgram(const std::vector<std::vector<int64_t>> &shapes) const {
    const std::vector<tw_shape> plain = detail::viewShapes(shapes);
    size_t program = 0;
    detail::check(
        tw_model_find_program(get(), plain.data(), plain.size(), &program));
    return program;
  }

private:
  template <typename Function, typename... Arguments>
  static detail::Handle<tw_model>
  load(Function function, const ModelOptions &options, Arguments... arguments) {
    tw_model_options plain = {};
    plain.struct_size = sizeof plain;
    plain.database_path = options.databasePath.c_str();
    plain.flags = options.flags;
    return detail::create<tw_model>(function, arguments..., &plain);
  }

  detail::Handle<tw_model> handle;
};

/// A view of a contiguous container, such as a vector or a span, as a tensor.
template <typename Container>
tw_input input(const Container &elements) {
  return {elements.data(), elements.size() * sizeof *elements.data()};
}

template <typename Container>
tw_output output(Container &elements) {
  return {elements.data(), elements.size() * sizeof *elements.data()};
}

class Buffer {
public:
  Buffer(const Model &model, size_t bytes)
      : handle(
            detail::create<tw_buffer>(tw_buffer_create, model.get(), bytes)) {}

  void write(tw_input from, size_t offset = 0) {
    detail::check(tw_buffer_write(get(), offset, from.data, from.bytes));
  }

  void read(tw_output to, size_t offset = 0) {
    detail::check(tw_buffer_read(get(), offset, to.data, to.bytes));
  }

  tw_buffer *get() const { return handle.get(); }

private:
  detail::Handle<tw_buffer> handle;
};

class Session {
public:
  explicit Session(const Model &model, uint64_t flags = 0, size_t program = 0,
                   int (*shouldStop)(void *) = nullptr,
                   void *context = nullptr) {
    tw_session_options options = {};
    options.struct_size = sizeof options;
    options.flags = flags;
    options.program = program;
    options.should_stop = shouldStop;
    options.context = context;
    handle =
        detail::create<tw_session>(tw_session_create, model.get(), &options);
  }

  void setShapes(const std::vector<std::vector<int64_t>> &shapes) {
    const std::vector<tw_shape> plain = detail::viewShapes(shapes);
    detail::check(tw_session_set_shapes(get(), plain.data(), plain.size()));
  }

  /// The inputs and outputs of the next run.
  const tw_program_info &info() const { return *tw_session_get_info(get()); }

  /// Null undoes a binding.
  void bindInput(size_t index, const Buffer *buffer) {
    detail::check(tw_session_bind_input(
        get(), index, buffer != nullptr ? buffer->get() : nullptr));
  }

  void bindOutput(size_t index, const Buffer *buffer) {
    detail::check(tw_session_bind_output(
        get(), index, buffer != nullptr ? buffer->get() : nullptr));
  }

  void run(const std::vector<tw_input> &inputs,
           const std::vector<tw_output> &outputs) {
    detail::check(tw_session_run(get(), inputs.data(), inputs.size(),
                                 outputs.data(), outputs.size()));
  }

  void setSeed(uint64_t seed) {
    detail::check(tw_session_set_seed(get(), seed));
  }

  /// These four are for a session with TW_SESSION_STREAM.
  void reset() { detail::check(tw_session_reset(get())); }
  size_t length() const {
    size_t found = 0;
    detail::check(tw_session_get_length(get(), &found));
    return found;
  }
  void rewind(size_t length) {
    detail::check(tw_session_rewind(get(), length));
  }
  void copyState(const Session &source) {
    detail::check(tw_session_copy_state(get(), source.get()));
  }

  /// An output of the latest run, or null.
  const tw_tensor_info *outputInfo(size_t index) const {
    return tw_session_get_output(get(), index);
  }
  void readOutput(size_t index, tw_output to) {
    detail::check(tw_session_read_output(get(), index, to.data, to.bytes));
  }

  /// The steps of the latest run, if it was profiled.
  std::vector<const tw_step_info *> steps() const {
    std::vector<const tw_step_info *> found;
    while (const tw_step_info *step = tw_session_get_step(get(), found.size()))
      found.push_back(step);
    return found;
  }

  tw_session *get() const { return handle.get(); }

private:
  detail::Handle<tw_session> handle;
};

} // namespace tw
