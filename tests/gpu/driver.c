/* Stands in for NVIDIA's library. Device 0 reports everything, device 1 almost nothing, and device 2 is lost.
   With OLD defined, it lacks the newer versions of two calls. */
#include <stdint.h>
#include <string.h>

enum { OK = 0, NOT_SUPPORTED = 3, INSUFFICIENT_SIZE = 7, GPU_IS_LOST = 15, VERSION_MISMATCH = 25 };
typedef struct { int is_sparse; } *device;
typedef struct { uint64_t total, free, used; } memory;
typedef struct { unsigned version; uint64_t total, reserved, free, used; } memory_v2;
typedef struct { unsigned pid; uint64_t bytes; unsigned gpu_instance, compute_instance; } process;

static int devices[] = {0, 1};

int nvmlInitWithFlags(unsigned flags) { return OK; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 3; return OK; }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, device *found) {
    if (index > 1) return GPU_IS_LOST;
    *found = (device)&devices[index];
    return OK;
}

int nvmlDeviceGetName(device d, char *name, unsigned size) {
    strncpy(name, d->is_sparse ? "\xf8\x95" : "NVIDIA H200", size);
    return OK;
}

int nvmlDeviceGetUtilizationRates(device d, unsigned percent[2]) {
    percent[0] = 75, percent[1] = 20;
    return d->is_sparse ? NOT_SUPPORTED : OK;
}

int nvmlDeviceGetPowerUsage(device d, unsigned *milliwatts) {
    *milliwatts = 350500;
    return d->is_sparse ? NOT_SUPPORTED : OK;
}

int nvmlDeviceGetTotalEnergyConsumption(device d, uint64_t *millijoules) {
    *millijoules = 9000000500;
    return d->is_sparse ? NOT_SUPPORTED : OK;
}

int nvmlDeviceGetMemoryInfo(device d, memory *info) { info->used = 12645000000; return OK; }

int nvmlDeviceGetComputeRunningProcesses_v2(device d, unsigned *count, process *list) {
    unsigned room = *count;
    *count = 2;
    if (room < 2) return INSUFFICIENT_SIZE;
    list[0] = (process){613, d->is_sparse ? UINT64_MAX : 11000000000};
    list[1] = (process){614, d->is_sparse ? UINT64_MAX : 1000000000};
    return OK;
}

#ifndef OLD
int nvmlDeviceGetMemoryInfo_v2(device d, memory_v2 *info) {
    info->reserved = 645000000, info->used = 12000000000;
    return info->version == (sizeof *info | 2 << 24) ? OK : VERSION_MISMATCH;
}

int nvmlDeviceGetComputeRunningProcesses_v3(device d, unsigned *count, process *list) {
    return nvmlDeviceGetComputeRunningProcesses_v2(d, count, list);
}
#endif
