/* What NVIDIA's compiler has to be told. PTX: 1 for that compiler. */
#ifndef SAMPLING_TILED_HINTS_CL
#define SAMPLING_TILED_HINTS_CL

#if PTX
/* It ignores the host's register limit for a kernel that states its size. */
#define TILED_GROUP_OF(size)
/* Keeps a pointer as it is, where the compiler would work it out again at every use. */
#define KEEP(pointer) __asm__("" : "+l"(pointer))
/* Has a vector computed by this point, where the compiler would put off the work, and keep all its
 * operands. */
#define FINISH(vector)                                                                             \
    UNROLLED (int i_ = 0; i_ < VEC; i_++)                                                          \
    __asm__ __volatile__("" : "+f"(ELEMENT(vector, i_)))
#else
#define TILED_GROUP_OF(size) GROUP_OF(size)
#define KEEP(pointer)
#define FINISH(vector)
#endif

#endif
