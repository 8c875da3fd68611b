#include "model/device.h"

#include <ATen/cuda/CUDAContextLight.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>

#include <iomanip>

#include "common/error.h"
#include "common/gpu_driver.h"
#include "common/gpu_lease.h"
#include "common/text.h"

namespace stitch {
namespace {

const cudaDeviceProp& properties_of(at::Device gpu) { return *at::cuda::getDeviceProperties(gpu.index()); }

std::string uuid_of(at::Device gpu) {
  std::ostringstream digits;
  digits << std::hex << std::setfill('0');
  for (const char byte : properties_of(gpu).uuid.bytes)
    digits << std::setw(2) << int{static_cast<uint8_t>(byte)};
  return digits.str();
}

}  // namespace

int gpu_count() { return c10::cuda::device_count(); }

int64_t gpu_for_rank(const ModelOptions& options, int local_rank, const std::vector<int64_t>& reserved,
                     int visible) {
  const std::vector<int64_t>& named = options.devices;
  for (const int64_t gpu : named) {
    if (gpu >= visible)
      options.section.reject("devices",
                             cat("there is no GPU ", gpu, " among the ", visible, " that are visible"));
  }
  if (!named.empty()) return named[local_rank % named.size()];
  std::vector<int64_t> others;
  for (int gpu = 0; gpu < visible; ++gpu) {
    if (std::ranges::count(reserved, gpu) == 0) others.push_back(gpu);
  }
  if (others.empty() || std::ssize(others) == visible) return local_rank % visible;
  if (local_rank >= std::ssize(others)) {
    throw UserError(
        "sandbox.devices leaves ", others.size(), " of this node's ", visible,
        " GPUs for training; start that many ranks on it, or share GPUs by naming them in model.devices");
  }
  return others[local_rank];
}

at::Device select_device(const ModelOptions& options, int local_rank, const std::vector<int64_t>& reserved) {
  if (options.device == DeviceChoice::cpu) return at::kCPU;
  if (gpu_count() == 0) {
    if (const auto fault = gpu_fault())
      options.section.reject(
          "device", cat("this machine has a GPU, but ", *fault, ". Mend that, or set model.device=cpu"));
    if (options.device == DeviceChoice::cuda) options.section.reject("device", "no GPU is visible");
    return at::kCPU;
  }
  const auto index = static_cast<c10::DeviceIndex>(gpu_for_rank(options, local_rank, reserved, gpu_count()));
  // cuDNN's attention then compiles one kernel for all lengths up to a power of two, and not one for each.
  setenv("TORCH_CUDNN_SDPA_AVOID_RECOMPILE", "1", /*replace=*/1);
  c10::cuda::set_device(index);
  at::globalContext().lazyInitDevice(at::kCUDA);
  return {at::kCUDA, index};
}

at::ScalarType compute_type(const ModelOptions& options, at::Device device) {
  const bool half =
      options.dtype == DtypeChoice::automatic ? device.is_cuda() : options.dtype == DtypeChoice::bf16;
  return half ? at::kBFloat16 : at::kFloat;
}

std::string device_name(at::Device device) { return device.is_cuda() ? properties_of(device).name : "CPU"; }

bool is_hopper(at::Device device) { return device.is_cuda() && properties_of(device).major == 9; }

void synchronise(at::Device device) {
  if (device.is_cuda()) c10::cuda::device_synchronize();
}

void release_memory(at::Device device) {
  synchronise(device);
  if (device.is_cuda()) c10::cuda::CUDACachingAllocator::emptyCache();
}

void with_lease(at::Device device, const std::function<void()>& work) {
  std::optional<GpuLease> lease;
  if (device.is_cuda()) lease.emplace(uuid_of(device), GpuLease::Use::training);
  work();
  release_memory(device);
}

double total_memory(at::Device device) { return static_cast<double>(properties_of(device).totalGlobalMem); }

double resident_host_memory() {
  double size = 0;
  double resident = 0;
  std::istringstream(read_file("/proc/self/statm")) >> size >> resident;
  return resident * static_cast<double>(sysconf(_SC_PAGESIZE));
}

double free_memory(at::Device device) {
  size_t free = 0;
  size_t total = 0;
  C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  const auto held = c10::cuda::CUDACachingAllocator::getDeviceStats(device.index());
  return static_cast<double>(free) +
         static_cast<double>(held.reserved_bytes[0].current - held.allocated_bytes[0].current);
}

void forget_peak_memory(at::Device device) {
  c10::cuda::CUDACachingAllocator::resetPeakStats(device.index());
}

double peak_memory(at::Device device) {
  return static_cast<double>(
      c10::cuda::CUDACachingAllocator::getDeviceStats(device.index()).allocated_bytes[0].peak);
}

}  // namespace stitch
