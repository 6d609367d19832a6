/* How a GPU moves a tile's lanes: as aligned vectors, or one by one. tile.cl has the contract. */

#define LOAD_VECTOR(type, width, from) (*(global const VECTOR(type, width) *)(from))

#define STORE_VECTOR(type, width, to, vector, skip)                                                \
    (*(RESULT_SPACE VECTOR(type, width) *)(to) = (vector))

/* The run_width columns from start are one vector, which the compiler loads once for all shifts. */
#define READ_COLUMNS(type, step, run_width)                                                        \
    UNROLLED (int l = 0; l < LANES; l++) {                                                         \
        const int distance = shift + l * step;                                                     \
        if (run_width > 1 && distance >= 0 && distance < run_width) {                              \
            const union {                                                                          \
                VECTOR(type, run_width) whole;                                                     \
                type column[run_width];                                                            \
            } run = {LOAD_VECTOR(type, run_width, tensor + along_row(strides, row, start))};       \
            result.lane[l] = run.column[distance];                                                 \
        } else {                                                                                   \
            result.lane[l] = tensor[along_row(strides, row, within(start + distance, columns))];   \
        }                                                                                          \
    }
