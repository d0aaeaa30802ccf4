/* A layer that stands for the layers in OPENCL_LAYERS.
 *
 * Wine reports every process as elevated, and for those Khronos's loader takes layers from the
 * registry alone. The tests' registry names this one, so that each test can name its own. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <string.h>
#include <windows.h>

const int clstash_layer_changes_no_program = 1;

cl_int CL_API_CALL clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *size_out) {
    const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (name != CL_LAYER_API_VERSION || (value && size < sizeof version)) return CL_INVALID_VALUE;
    if (value) memcpy(value, &version, sizeof version);
    if (size_out) *size_out = sizeof version;
    return CL_SUCCESS;
}

cl_int CL_API_CALL clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *count_out,
                               const cl_icd_dispatch **table_out) {
    static char list[32768];
    GetEnvironmentVariableA("OPENCL_LAYERS", list, sizeof list);
    for (char *path = strtok(list, ";"); path; path = strtok(NULL, ";")) {
        pfn_clInitLayer init = (void *)GetProcAddress(LoadLibraryA(path), "clInitLayer");
        cl_uint given;
        const cl_icd_dispatch *table;
        if (!init || init(count, target, &given, &table) != CL_SUCCESS) continue;
        /* A layer may leave out the functions that it has no use for. */
        void **merged = malloc(count * sizeof *merged);
        for (cl_uint i = 0; i < count; i++) {
            void *own = i < given ? ((void **)table)[i] : NULL;
            merged[i] = own ? own : ((void **)target)[i];
        }
        target = (cl_icd_dispatch *)merged;
    }
    *count_out = count;
    *table_out = target;
    return CL_SUCCESS;
}

/* The newest loaders pass over a layer that lacks this. */
cl_int CL_API_CALL clInitLayerWithProperties(cl_uint count, const cl_icd_dispatch *target,
                                             cl_uint *count_out, const cl_icd_dispatch **table_out,
                                             const void *properties) {
    (void)properties;
    return clInitLayer(count, target, count_out, table_out);
}
