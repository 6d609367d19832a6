/* An .npy file is refused with a message, or keeps its array when written and read again. */
#include "fuzz.h"

#include "base/dtype.h"
#include "base/error.h"
#include "cli/npy.h"
#include "verify/layout.h"

#include <string.h>

static void require_round_trip(const npy_array *array)
{
    char *bytes = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&bytes, &size);
    REQUIRE(stream != NULL);
    npy_write(stream, array);
    REQUIRE(fclose(stream) == 0);

    npy_array again;
    REQUIRE(npy_parse(bytes, size, &again) == CLDF_OK);
    REQUIRE(again.view.dtype == array->view.dtype && again.view.rank == array->view.rank);
    REQUIRE(memcmp(again.view.shape, array->view.shape, sizeof again.view.shape) == 0);
    REQUIRE(memcmp(again.data, array->data,
                   (size_t)(layout_count(&again.view) * cldf_dtype_size(again.view.dtype))) == 0);
    free(again.data);
    free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    npy_array array;
    cldf_set_error("%s", "");
    if (npy_parse(data, size, &array) != CLDF_OK) {
        REQUIRE(cldf_last_error()[0] != '\0');
        return 0;
    }
    require_round_trip(&array);
    const uint32_t dtype = data[size - 1] % CLDF_DTYPE_COUNT;
    REQUIRE((npy_convert(&array, dtype) == CLDF_OK) == (array.view.dtype == dtype));
    free(array.data);
    return 0;
}
