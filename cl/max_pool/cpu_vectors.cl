/* How a CPU moves a tile's lanes: as whole vectors, from any address. tile.cl has the contract. */

#define LOAD_VECTOR(type, width, from) VECTOR(vload, width)(0, from)

#define STORE_VECTOR(type, width, to, vector, skip)                                                \
    do {                                                                                           \
        if ((skip) > 0) {                                                                          \
            type elements[width];                                                                  \
            VECTOR(vstore, width)(vector, 0, elements);                                            \
            ROLLED (int e = (skip); e < (width); e++)                                              \
                (to)[e] = elements[e];                                                             \
        } else {                                                                                   \
            STORE_UNALIGNED(type, width, to, vector);                                              \
        }                                                                                          \
    } while (0)

/* Steps of 1 and 2 have vector forms, except at the ends of a row. */
#define READ_COLUMNS(type, step, run_width)                                                        \
    const bool inside = first >= columns.low && first + (LANES - 1) * step <= columns.high;        \
    if (inside && step == 1)                                                                       \
        result.whole = LOAD_VECTOR(type, LANES, tensor + row + first);                             \
    else if (inside && step == 2)                                                                  \
        result.whole =                                                                             \
            (VECTOR(type, LANES))(LOAD_VECTOR(type, LANES, tensor + row + first).even,             \
                                  LOAD_VECTOR(type, LANES, tensor + row + first + LANES - 1).odd); \
    else                                                                                           \
        UNROLLED (int l = 0; l < LANES; l++)                                                       \
            result.lane[l] = (tensor + row)[within(first + l * step, columns)];
