"""Prints the visible GPUs as one line of JSON.

It runs on its own and uncontained, so that a jail that broke CUDA cannot pass for a machine without it, and
so that the driver can make the device files that it needs.
"""

import ctypes
import json

# Of CUdevice_attribute.
MULTIPROCESSOR_COUNT = 16
COMPUTE_CAPABILITY_MAJOR = 75
COMPUTE_CAPABILITY_MINOR = 76


def visible_gpus() -> list[dict[str, object]]:
    driver = ctypes.CDLL("libcuda.so.1")

    def call(function: str, *arguments: object) -> None:
        if status := driver[function](*arguments):
            raise OSError(f"{function} gives CUDA error {status}")

    def number(function: str, *arguments: int) -> int:
        result = ctypes.c_int()
        call(function, ctypes.byref(result), *arguments)
        return result.value

    def describe(device: int) -> dict[str, object]:
        name, size = ctypes.create_string_buffer(256), ctypes.c_size_t()
        call("cuDeviceGetName", name, len(name), device)
        uuid = ctypes.create_string_buffer(16)
        call("cuDeviceGetUuid_v2", uuid, device)
        call("cuDeviceTotalMem_v2", ctypes.byref(size), device)
        major, minor, multiprocessors = (
            number("cuDeviceGetAttribute", attribute, device)
            for attribute in (COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR, MULTIPROCESSOR_COUNT)
        )
        return {
            "name": name.value.decode(),
            "uuid": uuid.raw.hex(),
            "architecture": f"{major}.{minor}",
            "multiprocessors": multiprocessors,
            "bytes": size.value,
        }

    call("cuInit", 0)
    return [describe(number("cuDeviceGet", index)) for index in range(number("cuDeviceGetCount"))]


if __name__ == "__main__":
    try:
        print(json.dumps({"gpus": visible_gpus(), "problem": "none is visible"}))
    except OSError as error:
        print(json.dumps({"gpus": [], "problem": str(error)}))
