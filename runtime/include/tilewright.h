// The C API of the Tilewright runtime: open a device, load a compiled package
// onto it, and run it.
//
// Errors. A call that can fail returns a tw_status, and tw_last_error() then
// says why. No call aborts, prints or throws.
//
// Ownership. Each handle that a call gives must be released once. Handles keep
// alive what they depend on, so the order does not matter. Releasing NULL does
// nothing. Structs and strings that the library returns belong to it.
//
// Threads. Devices and models may be used by any number of threads at once, and
// a session by one at a time. So may a buffer, though any number of runs at
// once may have it as an input.
//
// Forks. Drivers do not survive a fork. In the child, whatever needs one that
// the parent had loaded fails with TW_ERROR_DEVICE. The host goes on working.
//
// Growth. Later versions append fields to structs. Those that the caller fills
// start with their own size, and zero is the default of every other field.

#ifndef TILEWRIGHT_H
#define TILEWRIGHT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The C API's names are snake_case throughout.
// NOLINTBEGIN(readability-identifier-naming)

typedef enum tw_status {
  TW_OK = 0,
  /// A package or a tensor is wrong.
  TW_ERROR_INPUT = 1,
  /// The call is wrong: a null pointer, or an index out of range.
  TW_ERROR_USAGE = 2,
  /// The device is missing, cannot run the package, or has failed.
  TW_ERROR_DEVICE = 3,
  /// The host is out of memory.
  TW_ERROR_MEMORY = 4,
  TW_ERROR_INTERNAL = 5,
  /// The session's should_stop ended the run.
  TW_ERROR_CANCELLED = 6
} tw_status;

/// Such as "0.1.0".
const char *tw_version(void);

/// Why this thread's latest failed call failed. Valid until its next failure.
const char *tw_last_error(void);

//===-- Devices -----------------------------------------------------------===//

typedef struct tw_device tw_device;

typedef enum tw_device_kind {
  TW_DEVICE_GPU = 0,
  TW_DEVICE_CPU = 1,
  TW_DEVICE_OTHER = 2
} tw_device_kind;

typedef struct tw_device_info {
  /// The selector of exactly this device, such as "opencl:0".
  const char *address;
  const char *name;
  const char *vendor;
  const char *driver_version;
  tw_device_kind kind;
} tw_device_info;

/// Counts the machine's devices. The last is "host", which needs no driver.
tw_status tw_device_count(size_t *count);

/// The result is valid until the process ends.
tw_status tw_device_describe(size_t index, const tw_device_info **info);

/// `selector` is an index in decimal, an address, or part of a name. NULL or ""
/// means $TILEWRIGHT_DEVICE, else the best that opens: a GPU, or else the host.
/// From a device that nobody named, a model may fall back to another. A driver
/// that has crashed is passed over until its device is named.
tw_status tw_device_open(const char *selector, tw_device **device);
void tw_device_release(tw_device *device);

/// Valid until the process ends. NULL if `device` is.
const tw_device_info *tw_device_get_info(const tw_device *device);

//===-- Models ------------------------------------------------------------===//

/// A package on a device, with its kernels built and its weights in place.
typedef struct tw_model tw_model;

/// Numbered as in ONNX. A TW_TYPE_BOOL is one byte that holds 0 or 1.
typedef enum tw_type {
  TW_TYPE_F32 = 1,
  TW_TYPE_U8 = 2,
  TW_TYPE_I8 = 3,
  TW_TYPE_U16 = 4,
  TW_TYPE_I16 = 5,
  TW_TYPE_I32 = 6,
  TW_TYPE_I64 = 7,
  TW_TYPE_BOOL = 9,
  TW_TYPE_F16 = 10,
  TW_TYPE_F64 = 11,
  TW_TYPE_U32 = 12,
  TW_TYPE_U64 = 13,
  TW_TYPE_BF16 = 16,
  /// An element of these is the low bits of a byte of its own.
  TW_TYPE_F8E4M3FN = 17,
  TW_TYPE_F8E4M3FNUZ = 18,
  TW_TYPE_F8E5M2 = 19,
  TW_TYPE_F8E5M2FNUZ = 20,
  TW_TYPE_U4 = 21,
  TW_TYPE_I4 = 22,
  TW_TYPE_F4E2M1 = 23,
  TW_TYPE_F8E8M0 = 24,
  TW_TYPE_U2 = 25,
  TW_TYPE_I2 = 26
} tw_type;

/// A dimension whose size is chosen at run time; see tw_session_set_shapes.
typedef struct tw_dimension_info {
  /// As the model declares it. It may be empty, and need not be unique. Of an
  /// output it is empty, unless the size is simply an input's.
  const char *name;
  /// The size is never outside these. The model may rule out some between.
  int64_t lowest;
  int64_t highest;
  /// The size that the code was chosen for.
  int64_t typical;
} tw_dimension_info;

/// A dense, row-major input or output.
typedef struct tw_tensor_info {
  const char *name;
  tw_type type;
  size_t rank;
  /// -1 for a dimension that is open.
  const int64_t *shape;
  /// With open dimensions, at their typical sizes.
  size_t bytes;
  /// One for each dimension, which is NULL unless that is open.
  const tw_dimension_info *const *dimensions;
  /// Non-zero if --state ties it to another; see TW_SESSION_STREAM.
  int is_state;
} tw_tensor_info;

/// The model, compiled for one set of input shapes or for a class of them. A
/// model's programs have inputs of the same names and types, in the same order.
typedef struct tw_program_info {
  size_t input_count;
  const tw_tensor_info *const *inputs;
  size_t output_count;
  const tw_tensor_info *const *outputs;
} tw_program_info;

typedef struct tw_model_info {
  /// The tensors of the first program.
  size_t input_count;
  const tw_tensor_info *const *inputs;
  size_t output_count;
  const tw_tensor_info *const *outputs;
  /// The name of the package's target that was chosen for the device.
  const char *target;
  /// Distinct kernels, and those of them that were tuned on this very device.
  size_t kernel_count;
  size_t tuned_kernel_count;
  /// One line for each thing that was passed over, such as a damaged database,
  /// a device that failed, or code that computed wrongly. Usually empty.
  const char *warnings;
  /// More than one if the model was compiled with a flag like --dim batch=1,8
  /// or --typical length=1,128.
  size_t program_count;
  const tw_program_info *const *programs;
  /// The device that the model is on, which differs from the given one after a
  /// fallback. Valid until the process ends.
  const tw_device_info *device;
  /// Why `target` was chosen, for people.
  const char *target_reason;
  /// Non-zero if tw_model_check has something to run.
  int has_self_check;
} tw_model_info;

typedef struct tw_model_options {
  /// sizeof(tw_model_options).
  size_t struct_size;
  /// A tuning database whose kernels may replace the package's, or NULL for
  /// none. It holds code: trust it as much as the package. One that is missing
  /// or unreadable is not an error.
  const char *database_path;
  /// TW_MODEL_ flags, or-ed together.
  uint64_t flags;
} tw_model_options;

/// Fails if the best device that has a driver and code does, instead of moving
/// to another or to the host.
#define TW_MODEL_NO_FALLBACK 1U
/// Leaves the package's self-check to tw_model_check.
#define TW_MODEL_NO_CHECK 2U
/// Without a database_path, reads the one that the command uses by default.
#define TW_MODEL_DEFAULT_DATABASE 4U

/// `options` may be NULL. Neither the file nor the memory is used after the
/// call returns, and the memory needs no alignment. If the package carries a
/// self-check, loading runs it, and passes over code that fails it. A pass is
/// remembered in the user's cache.
tw_status tw_model_load(const tw_device *device, const char *path,
                        const tw_model_options *options, tw_model **model);
tw_status tw_model_load_memory(const tw_device *device, const void *data,
                               size_t bytes, const tw_model_options *options,
                               tw_model **model);
void tw_model_release(tw_model *model);

/// Valid until `model` is released. NULL if `model` is.
const tw_model_info *tw_model_get_info(const tw_model *model);

/// Runs the package's self-check. Fails with TW_ERROR_DEVICE if an answer is
/// wrong, and with TW_ERROR_INPUT if the package has none.
tw_status tw_model_check(const tw_model *model);

/// This struct will never grow.
typedef struct tw_shape {
  size_t rank;
  const int64_t *extents;
} tw_shape;

/// Gives the number of the program for inputs of these shapes, in order: a
/// fixed one that has them, or else the open one whose typical sizes are
/// nearest. Fails with TW_ERROR_INPUT if none takes them.
tw_status tw_model_find_program(const tw_model *model, const tw_shape *shapes,
                                size_t shape_count, size_t *program);

//===-- Sessions ----------------------------------------------------------===//

/// The working memory for running a model. Sessions share its weights.
typedef struct tw_session tw_session;

typedef struct tw_session_options {
  /// sizeof(tw_session_options).
  size_t struct_size;
  /// TW_SESSION_ flags, or-ed together.
  uint64_t flags;
  /// The number of the program to start with, at its typical shapes if it is
  /// open; see tw_model_find_program.
  size_t program;
  /// While one of the model's loops runs, this is called with `context` about
  /// every 50 ms, on the thread of the run. A result other than zero fails the
  /// run with TW_ERROR_CANCELLED. It may be NULL.
  int (*should_stop)(void *context);
  void *context;
} tw_session_options;

/// Times each step of each run, at a small cost. See tw_session_get_step.
#define TW_SESSION_PROFILE 1U
/// Keeps the model's state on the device from run to run. The inputs and
/// outputs that are state then have no place in any of the session's lists, nor
/// a number. It starts empty: as zeros, or for a cache with a length of zero. A
/// run that fails leaves it as it was.
#define TW_SESSION_STREAM 2U

/// Host memory that holds one tensor. These two structs will never grow.
typedef struct tw_input {
  const void *data;
  size_t bytes;
} tw_input;

typedef struct tw_output {
  void *data;
  size_t bytes;
} tw_output;

/// One use of a kernel in a run.
typedef struct tw_step_info {
  const char *kernel;
  /// The names of the model's nodes that the step computes.
  size_t node_count;
  const char *const *nodes;
  /// By the device's clock, for all the times that the latest run took it.
  double seconds;
} tw_step_info;

/// `options` may be NULL.
tw_status tw_session_create(const tw_model *model,
                            const tw_session_options *options,
                            tw_session **session);
void tw_session_release(tw_session *session);

/// Makes later runs take inputs of these shapes, in order, in the program that
/// tw_model_find_program gives. It compiles nothing. Shapes that the model
/// cannot take fail with TW_ERROR_INPUT, and those too large for the device
/// with TW_ERROR_DEVICE. The earlier ones then still hold.
tw_status tw_session_set_shapes(tw_session *session, const tw_shape *shapes,
                                size_t shape_count);

/// The inputs and outputs of the next run. Valid until shapes are set or the
/// session is released. NULL if `session` is.
///
/// No dimension is open, but for those that the data decides, as of a
/// detector's boxes. Such a *late* output has zero bytes here, and a run takes
/// no memory for it: see tw_session_get_output.
const tw_program_info *tw_session_get_info(const tw_session *session);

/// Copies the inputs in, runs the model, and copies the outputs out. Tensors
/// come in the order of the session's info, with exactly the sizes that it
/// gives. An index out of range, an integer divided by zero, a failed assertion
/// or an overflow of f16 storage fails with TW_ERROR_INPUT, and leaves bound
/// buffers as they were. After a failure the other outputs hold nothing of use.
///
/// A CPU device spares the copy of a large tensor that starts at a multiple of
/// 128 bytes, or on the host of 16, and overlaps no other.
tw_status tw_session_run(tw_session *session, const tw_input *inputs,
                         size_t input_count, const tw_output *outputs,
                         size_t output_count);

/// Output number `index` of the latest run, in which no dimension is open.
/// Valid until the session's next run, shapes or release. NULL past the last
/// output, and unless that run succeeded at the present shapes.
const tw_tensor_info *tw_session_get_output(const tw_session *session,
                                            size_t index);

/// Copies a late output of the latest run, of exactly the size that
/// tw_session_get_output gives.
tw_status tw_session_read_output(tw_session *session, size_t index, void *data,
                                 size_t bytes);

/// Makes the model's random operators start a stream that depends on `seed`
/// alone, and is the same on every device. Each run goes on with it.
tw_status tw_session_set_seed(tw_session *session, uint64_t seed);

/// Step number `index` of the latest run, valid until the session's next run,
/// shapes or release. NULL past the last step, before a run at the present
/// shapes, and without TW_SESSION_PROFILE.
const tw_step_info *tw_session_get_step(const tw_session *session,
                                        size_t index);

//===-- Streams -----------------------------------------------------------===//
// These take sessions made with TW_SESSION_STREAM. After a run or any of these,
// set the shapes again, unless they and those of the outputs stay as they are.

/// Empties the state.
tw_status tw_session_reset(tw_session *session);

/// How many positions the caches hold. Zero if the model has none.
tw_status tw_session_get_length(const tw_session *session, size_t *length);

/// Forgets all but the first `length` positions, which copies nothing. Fails
/// with TW_ERROR_USAGE if that would need an earlier value of a state that is
/// no cache.
tw_status tw_session_rewind(tw_session *session, size_t length);

/// Gives `session` a copy of the state of `source`, which is of the same model.
tw_status tw_session_copy_state(tw_session *session, const tw_session *source);

//===-- Buffers -----------------------------------------------------------===//

/// Memory on a model's device, in which a tensor stays between runs.
typedef struct tw_buffer tw_buffer;

/// It starts as zeros, and serves the models of one tw_device that are on the
/// same device as `model`.
tw_status tw_buffer_create(const tw_model *model, size_t bytes,
                           tw_buffer **buffer);
void tw_buffer_release(tw_buffer *buffer);

/// Copy to and from the host, and wait for that. `offset` is in bytes.
tw_status tw_buffer_write(tw_buffer *buffer, size_t offset, const void *data,
                          size_t bytes);
tw_status tw_buffer_read(tw_buffer *buffer, size_t offset, void *data,
                         size_t bytes);

/// Makes later runs take input number `index` from `buffer`, or leave that
/// output in it, until NULL is bound. The buffer has exactly the tensor's size,
/// or if that is open, at least its size in each run: the tensor then lies at
/// its start. tw_session_run takes {NULL, 0} in its place. One buffer may be
/// both an input and an output, and so carry a state from run to run.
tw_status tw_session_bind_input(tw_session *session, size_t index,
                                tw_buffer *buffer);
tw_status tw_session_bind_output(tw_session *session, size_t index,
                                 tw_buffer *buffer);

// NOLINTEND(readability-identifier-naming)

#ifdef __cplusplus
}
#endif

#endif
