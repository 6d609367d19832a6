#include "device.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>
#ifdef _WIN32
#include <windows.h>
#endif

enum { PATH_SIZE = 4096 };

struct ort_device {
    const char *selector;
    atomic_size_t node_count;
    pthread_mutex_t lock; /* Guards the rest. */
    cldf_context *ctx;
    cl_command_queue queue;
};

static atomic_int driver_process;

bool driver_is_lost(void)
{
    const int owner = driver_process;
    return owner && owner != getpid();
}

ort_device *device_create(const char *selector)
{
    ort_device *device = calloc(1, sizeof *device);
    if (device) {
        device->selector = selector;
        pthread_mutex_init(&device->lock, NULL);
    }
    return device;
}

void device_add_node(ort_device *device)
{
    device->node_count++;
}

void device_remove_node(ort_device *device)
{
    if (--device->node_count || driver_is_lost())
        return;
    pthread_mutex_lock(&device->lock);
    if (device->ctx)
        cldf_context_trim(device->ctx);
    pthread_mutex_unlock(&device->lock);
}

#ifdef __APPLE__
#define CACHES "Library/Caches"
#else
#define CACHES ".cache"
#endif

/* In UTF-8, by the rule of the cldeform command and of the Python package. NULL for none. */
static const char *cache_dir(char *folder, int size)
{
    int length = 0;
#ifdef _WIN32
    const wchar_t *chosen = _wgetenv(L"CLDEFORM_CACHE_DIR"), *local = _wgetenv(L"LOCALAPPDATA");
    char base[PATH_SIZE];
    if ((chosen || local) &&
        WideCharToMultiByte(CP_UTF8, 0, chosen ? chosen : local, -1, base, PATH_SIZE, NULL, NULL))
        length = snprintf(folder, size, chosen ? "%s" : "%s\\cldeform", base);
#else
    const char *chosen = getenv("CLDEFORM_CACHE_DIR");
    const char *cache_home = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (chosen)
        length = snprintf(folder, size, "%s", chosen);
    else if (cache_home && cache_home[0] == '/')
        length = snprintf(folder, size, "%s/cldeform", cache_home);
    else if (home && home[0])
        length = snprintf(folder, size, "%s/" CACHES "/cldeform", home);
#endif
    return length > 0 && length < size ? folder : NULL;
}

static void pass_on_log(void *user, int32_t level, const char *line)
{
    (void)user;
    log_line(level == CLDF_LOG_WARNING ? ORT_LOGGING_LEVEL_WARNING : ORT_LOGGING_LEVEL_INFO, "%s",
             line);
}

static OrtStatus *create_context(ort_device *device)
{
    cl_context cl = NULL;
    cl_device_id id = NULL;
    driver_process = getpid();
    TRY(from_cldeform(cldf_open_device(device->selector, &cl, &id, &device->queue)));
    char folder[PATH_SIZE];
    const cldf_context_params params =
        CLDF_INIT(cldf_context_params, .log = pass_on_log, .log_level = CLDF_LOG_INFO,
                  .cache_dir = cache_dir(folder, sizeof folder));
    OrtStatus *status = from_cldeform(cldf_context_create(cl, id, &params, &device->ctx));
    if (status)
        clReleaseCommandQueue(device->queue);
    clReleaseContext(cl);
    return status;
}

OrtStatus *device_open(ort_device *device, cldf_context **ctx, cldf_launch *launch)
{
    if (driver_is_lost())
        return fail(ORT_FAIL, "OpenCL was started before this process was forked, and its drivers "
                              "do not work in a forked child. Fork before the first run");
    pthread_mutex_lock(&device->lock);
    OrtStatus *status = device->ctx ? NULL : create_context(device);
    *ctx = device->ctx;
    *launch = CLDF_INIT(cldf_launch, .queue = device->queue);
    pthread_mutex_unlock(&device->lock);
    return status;
}
