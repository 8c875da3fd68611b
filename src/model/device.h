#pragma once

#include <ATen/ATen.h>

#include "config/model_options.h"

namespace stitch {

/// The device of the rank with this index on its node, made current. Unless model.devices names them, it is
/// none of the GPUs that are `reserved` for scoring.
at::Device select_device(const ModelOptions& options, int local_rank,
                         const std::vector<int64_t>& reserved = {});

/// Its index among so many `visible` GPUs. Without reserved ones, ranks beyond the GPUs share them.
int64_t gpu_for_rank(const ModelOptions& options, int local_rank, const std::vector<int64_t>& reserved,
                     int visible);

int gpu_count();

/// The type of activations and frozen weights.
at::ScalarType compute_type(const ModelOptions& options, at::Device device);

std::string device_name(at::Device device);

/// Whether it is a GPU of compute capability 9.
bool is_hopper(at::Device device);

void synchronise(at::Device device);

/// Waits for the device's work, and hands its unused memory back, so that other processes can have it.
void release_memory(at::Device device);

/// Does `work` while no candidate is timed on the device, and then releases the device's unused memory.
void with_lease(at::Device device, const std::function<void()>& work);

/// Of a GPU, in bytes.
double total_memory(at::Device device);
/// Of this process.
double resident_host_memory();

/// Bytes that a GPU can still give.
double free_memory(at::Device device);

/// The most bytes that this process has held on a GPU.
double peak_memory(at::Device device);
void forget_peak_memory(at::Device device);

}  // namespace stitch
